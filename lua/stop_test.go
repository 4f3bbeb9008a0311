package lua

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"probescript/lua/internal/output"
)

func TestAPanicOnAnotherGoroutineEndsTheTraceInOrder(t *testing.T) {
	const source = `agg.count("c"):add() on_exit(function() io.stderr:write("bye\n") end) provoke() after(60, error)`
	s, err := newSession(Config{Script: &Script{Name: "t", Source: []byte(source)}, Quiet: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	var both strings.Builder
	s.out, s.config.Output = output.New(&both, &both, false, t.Fail), &both
	s.define(s.vm.L.G.Global, builtin{"provoke", 0, func(args) int {
		s.stop.vm = nil
		for s.stop.failure() == nil {
			s.stop.signals <- syscall.SIGINT // the first that is no echo interrupts the VM
			<-s.stop.wake
			time.Sleep(echo / 4)
		}
		return 0
	}})
	status := s.finish(s.main())
	if got := both.String(); status != 1 || !strings.HasPrefix(got, "bye\nc: 1\nprobescript: internal error: ") || strings.Count(got, "\n") != 3 {
		t.Errorf("status %d after\n%s", status, got)
	}
}

func TestOnlyWaitingForACPUIsStarving(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		ran, waited time.Duration
		want        bool
	}{
		"kept waiting":             {20 * ms, 980 * ms, true},
		"asleep on a busy machine": {2 * ms, 60 * ms, false},
		"given a fair share":       {300 * ms, 700 * ms, false},
	} {
		first := thisMoment()
		if first.starvedUntil(moment{first.at.Add(time.Second), first.ran + c.ran, first.waited + c.waited}) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
