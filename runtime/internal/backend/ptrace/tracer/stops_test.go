package tracer

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnExitOrExecCancelsEarlierStops(t *testing.T) {
	event := func(tid, event int) stop { return stop{tid, unix.WaitStatus(event<<16 | int(unix.SIGTRAP)<<8 | 0x7f)} }
	hit, exit, exec, death := event(1, 0), event(1, unix.PTRACE_EVENT_EXIT), event(1, unix.PTRACE_EVENT_EXEC), stop{1, 0}
	other := event(2, 0)
	for name, c := range map[string]struct{ stops, want []stop }{
		"two threads":           {[]stop{hit, other}, []stop{hit, other}},
		"killed at a hit":       {[]stop{hit, other, exit}, []stop{other, exit}},
		"replaced by an exec":   {[]stop{hit, exit, exec}, []stop{exec}},
		"killed after an exec":  {[]stop{exec, exit}, []stop{exec, exit}},
		"its id is used afresh": {[]stop{death, exit}, []stop{death, exit}},
	} {
		var tr tracer
		for _, s := range c.stops {
			tr.enqueue(s)
		}
		if !slices.Equal(tr.backlog, c.want) {
			t.Errorf("%s: got %x, want %x", name, tr.backlog, c.want)
		}
	}
}
