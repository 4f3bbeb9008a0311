package queue

import (
	"bytes"
	"reflect"
	"testing"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// hit makes a hit whose every part follows from n.
func hit(n uint64) *backend.Hit {
	size := n % 50
	if n%1000 == 0 {
		size = plan.MaxRecord
	}
	return &backend.Hit{
		Point: backend.PointID(n % 2), PID: int32(n + 1), TID: int32(n + 2), CPU: uint32(n + 3), Time: n,
		Comm: [16]byte{0: byte(n), 15: 'z'}, Data: bytes.Repeat([]byte{byte(n)}, int(size)),
	}
}

func TestEveryHitIsTakenInOrderOrLost(t *testing.T) {
	const hits = 100000
	for _, limit := range []int64{1, 4096, 300 << 10, 64 << 20} {
		ready, finished := make(chan struct{}, hits), make(chan struct{})
		q := New(limit, func() { ready <- struct{}{} })
		go func() {
			for n := range uint64(hits) {
				q.Push(hit(n + 1))
			}
			close(finished)
		}()
		var taken [2]uint64
		var last uint64
		for running := true; running; {
			select {
			case <-ready:
			case <-finished:
				running = false
			}
			for h := new(backend.Hit); q.Pop(h); last = h.Time {
				if h.Time <= last || !reflect.DeepEqual(h, hit(h.Time)) {
					t.Fatalf("limit %d: hit %d, after %d, is damaged or out of order", limit, h.Time, last)
				}
				taken[h.Point]++
			}
		}
		for id, n := range taken {
			if lost := q.Lost(backend.PointID(id)); n+lost != hits/2 || limit == 64<<20 && lost > 0 {
				t.Errorf("limit %d: point %d has %d taken and %d lost of %d", limit, id, n, lost, hits/2)
			}
		}
		if q.Pushed() != q.Popped() {
			t.Errorf("limit %d: %d pushed, %d popped", limit, q.Pushed(), q.Popped())
		}
	}
}

func TestRoomIsBoundedAndGivenBack(t *testing.T) {
	q := New(10*(headerSize+8), func() {})
	for round := range uint64(3) {
		for range 15 {
			q.Push(hit(8))
		}
		for h := new(backend.Hit); q.Pop(h); {
			if len(h.Data) != 8 {
				t.Fatalf("%d bytes of data, want 8", len(h.Data))
			}
		}
		if q.Popped() != 10*(round+1) || q.Lost(0) != 5*(round+1) {
			t.Fatalf("round %d: %d popped and %d lost", round, q.Popped(), q.Lost(0))
		}
	}
}

func TestWhatIsSetAsideLeavesLessRoom(t *testing.T) {
	q := New(10*(headerSize+8), func() {})
	q.SetAside(7 * (headerSize + 8))
	for range 5 {
		q.Push(hit(8))
	}
	offered, size := q.Offered(0)
	if err := q.Close(); err != nil || !q.Empty() || offered != 5 || size != 5*8 || q.Lost(0) != 2 {
		t.Errorf("after Close (%v), %d of %d are lost; want 2 of 5", err, q.Lost(0), offered)
	}
}
