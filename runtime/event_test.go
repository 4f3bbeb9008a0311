package runtime

import (
	"bytes"
	"testing"
)

func TestEventsOutlastTheirTrace(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		p := s.probe("tick")
		process := s.start("count3000", "thread3001")
		want(s.T, "the values before the status", s.until(exited(process)), upTo(3001)...)
		check(s.T, s.trace.Close())
		for i, e := range s.events {
			if int(e.PID) != process.PID || (e.TID == e.PID) != (i < 3000) || e.Comm() != "actor" ||
				e.Site() != &p.Sites[0] || e.Names()[0] != "n" || e.Value(0).Bits != uint64(i+1) {
				s.Fatalf("event %d of process %d is %+v", i, process.PID, e)
			}
		}
	})
}

func TestAnEventOwnsItsRecord(t *testing.T) {
	for size, allocations := range map[int]float64{0: 1, 24: 1, 25: 1, 120: 1, 121: 2, 5000: 2} {
		data := bytes.Repeat([]byte{7}, size)
		var e *Event
		if got := testing.AllocsPerRun(100, func() { e = newEvent(data) }); got > allocations {
			t.Errorf("%d bytes took %v allocations, want %v", size, got, allocations)
		}
		if clear(data); !bytes.Equal(e.data, bytes.Repeat([]byte{7}, size)) {
			t.Errorf("%d bytes became %v", size, e.data)
		}
	}
}
