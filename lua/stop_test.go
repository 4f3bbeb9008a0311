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
	*s.out, s.outputs.terminal = *output.New(&both, &both, false, t.Fail), false
	s.bind.define(s.vm.L.G.Global, builtin{"provoke", 0, func(args) int {
		s.stop.vm = nil
		for s.stop.failure() == nil {
			s.stop.signals <- syscall.SIGINT // the first that is no duplicate interrupts the VM
			<-s.stop.wake
			time.Sleep(duplicateSignalWindow / 4)
		}
		return 0
	}})
	status := s.finish(s.main())
	if got := both.String(); status != 1 || !strings.HasPrefix(got, "bye\nc: 1\nprobescript: internal error: ") || strings.Count(got, "\n") != 3 {
		t.Errorf("status %d after\n%s", status, got)
	}
}

func TestOnlyTheLongestWaitForACPUIsExcused(t *testing.T) {
	const ms = time.Millisecond
	type waits = map[string]time.Duration
	first := runDelaySample{time.Now(), waits{"lua": 5000 * ms, "reader": 100 * ms}}
	for name, c := range map[string]struct {
		waited waits
		want   time.Duration
	}{
		"kept waiting":             {waits{"lua": 5980 * ms, "reader": 160 * ms}, 20 * ms},
		"asleep on a busy machine": {waits{"lua": 5000 * ms, "reader": 400 * ms, "new": 300 * ms}, 700 * ms},
		"on an idle machine":       {waits{"lua": 5000 * ms}, 1000 * ms},
	} {
		if got := first.elapsedWithoutDelay(runDelaySample{first.at.Add(time.Second), c.waited}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
