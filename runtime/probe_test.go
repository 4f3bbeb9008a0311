package runtime

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend/ptrace"
)

func TestLateAttachAndDetach(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		s.start("tick9", "daemon", "say", "hear", "tick1", "tock2", "hear", "tick3", "tock4")
		s.hear()
		tick, tock := s.probe("tick"), s.probe("tock")
		s.cue(1)
		want(s.T, "before the detach", s.until(func() bool { return len(s.events) >= 2 }), 1, 2)
		check(s.T, tick.Detach())
		check(s.T, tick.Detach())
		s.cue(1)
		want(s.T, "after the detach", s.finish(), 4)
		want(s.T, "accounts", []Stats{tick.Stats(), tock.Stats()}, Stats{Hits: 1}, Stats{Hits: 2})
	})
}

func TestDetachDropsWaitingEventsAndStopKeepsThem(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		tick, _ := s.probe("tick"), s.probe("tock")
		s.start("tick1", "tock2", "tick3", "tock4", "say", "hear", "tock5", "say", "hear")
		s.hear()
		check(s.T, s.trace.Stop())
		s.cue(1)
		s.hear()
		var values []uint64
		for e := range s.trace.Events() {
			values = append(values, e.Value(0).Bits)
			check(s.T, tick.Detach())
		}
		want(s.T, "values", values, 1, 2, 4)
		if _, err := s.trace.Attach("late", tick.Sites); !s.trace.Ended() || err == nil {
			s.Errorf("a stopped trace goes on; Attach gave %v", err)
		}
	})
}

func TestProbesAtOneInstructionFireByRankAndThenByAge(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		late := site(s.T, s.actor, "tick")
		planOf(&late).Points[0].Rank = 1
		third, first, second := s.attach(late), s.probe("tick"), s.probe("tick")
		s.start("tick1")
		s.finish()
		var order []*Probe
		for _, e := range s.events {
			order = append(order, e.Probe())
		}
		want(s.T, "order", order, first, second, third)
	})
}

func TestTheProbeThatFailsIsNamed(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		missing := site(s.T, s.actor, "tock")
		planOf(&missing).Points[0].UserCode().File.Path += ".gone"
		_, bad, _ := s.probe("tick"), s.attach(missing), s.probe("tock")
		_, err := s.trace.Start(Command{Argv: []string{s.actor, "tick9"}})
		if failed, ok := errors.AsType[*ProbeError](err); !ok || failed.Probe != bad {
			s.Fatalf("got %v, want an error of the second probe", err)
		}
		s.start("tick1", "tock2")
		want(s.T, "the other probes", s.finish(), 1, 2)
	})
}

func TestOverflowIsAccountedFor(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{Buffer: 8 << 10})
		p := s.probe("tick")
		if s.backend == ptrace.Driver.Name {
			s.waitsForRoom(p)
			return
		}
		s.start("count20000", "say")
		s.hear()
		taken := uint64(len(s.finish()))
		if taken == 0 || taken == 20000 {
			s.Fatalf("%d events were taken; want an overflow", taken)
		}
		before := p.Stats()
		check(s.T, s.trace.Close())
		account := Stats{Hits: 20000, Lost: 20000 - taken}
		want(s.T, "accounts", []Stats{before, p.Stats()}, account, account)
	})
}

// waitsForRoom takes no event until the queue is full, and wants all of them nonetheless.
func (s *stage) waitsForRoom(p *Probe) {
	s.start("count5000")
	for deadline := time.Now().Add(patience); !s.trace.queue.Full(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("the queue never filled")
		}
	}
	want(s.T, "events", s.finish(), upTo(5000)...)
	want(s.T, "account", []Stats{p.Stats()}, Stats{Hits: 5000})
}

func TestFailedReadsAreCounted(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		wild := site(s.T, s.actor, "tick")
		capture := &planOf(&wild).Points[0].Plan.Captures[0]
		capture.Kind, capture.Max = plan.CString, 16
		planOf(&wild).Points[0].Fields[0].Shape = plan.Text{}
		p := s.attach(wild)
		s.start("tick8192", "tick0")
		s.finish()
		want(s.T, "account", []Stats{p.Stats()}, Stats{Hits: 2, Faults: 1})
	})
}

func TestAProbeErrorCallsTheFileByItsName(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		gone := site(s.T, s.actor, "tick")
		planOf(&gone).Points[0].UserCode().File = plan.File{Path: "/proc/self/fd/1000000", Name: "/srv/$1"}
		_, err := s.trace.Attach("f", []resolver.Site{gone})
		check(s.T, err)
		_, err = s.trace.Start(Command{Argv: []string{s.actor}})
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "cannot attach f: ") || !strings.Contains(text, "/srv/$1:") || strings.Contains(text, "/proc/") {
			s.Errorf("got %v", err)
		}
	})
}
