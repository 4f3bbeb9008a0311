package queue

import (
	"crypto/rand"
	"os"
	"reflect"
	"strings"
	"testing"

	"probescript/runtime/internal/backend"
)

// spilling returns a queue of two chunks with a file behind them, and what it warns of.
func spilling(t *testing.T, dir string, limit int64) (*Queue, *[]string) {
	q, said := New(2*chunkSize, func() {}), new([]string)
	q.SpillTo(Spill{Dir: dir, Limit: limit, Warn: func(text string) { *said = append(*said, text) }, Unreadable: func(err error) { t.Error(err) }})
	t.Cleanup(func() { _ = q.Close() })
	return q, said
}

func TestSpilledHitsComeBackInOrder(t *testing.T) {
	dir := t.TempDir()
	q, said := spilling(t, dir, 1<<30)
	var pushed, popped uint64
	var got backend.Hit
	for _, round := range []struct{ push, pop uint64 }{{200000, 150000}, {100000, 150000}, {1, 1}, {100000, 100000}} {
		for end := pushed + round.push; pushed < end; pushed++ {
			q.Push(hit(pushed))
		}
		for end := popped + round.pop; popped < end; popped++ {
			if !q.Pop(&got) || !reflect.DeepEqual(&got, hit(popped)) {
				t.Fatalf("hit %d came back as that of time %d", popped, got.Time)
			}
		}
	}
	names, _ := os.ReadDir(dir)
	if !q.Empty() || len(*said) > 0 || len(names) > 0 || len(q.spare) > 6 || q.spill.file == nil || q.spill.end != 0 {
		t.Errorf("it said %q, left %v, took %d chunks, and has %d bytes in its file", *said, names, len(q.spare), q.spill.end)
	}
}

func TestPastTheFileHitsAreCountedAsLost(t *testing.T) {
	const hits = 1000
	for dir, cause := range map[string]string{t.TempDir(): "4 MiB", "/nonexistent": "no such file"} {
		q, said := spilling(t, dir, 4<<20)
		h := &backend.Hit{Data: make([]byte, 10000)}
		for range hits {
			_, _ = rand.Read(h.Data) // so that it does not compress
			q.Push(h)
		}
		if full := q.Full(); full != (cause == "4 MiB") {
			t.Errorf("in %s, Full is %v", dir, full)
		}
		for q.Pop(h) {
			continue
		}
		if q.Popped()+q.Lost(0) != hits || q.Lost(0) == 0 || len(*said) != 1 || !strings.Contains((*said)[0], cause) {
			t.Errorf("in %s, %d were taken and %d lost, and it said %q", dir, q.Popped(), q.Lost(0), *said)
		}
	}
}
