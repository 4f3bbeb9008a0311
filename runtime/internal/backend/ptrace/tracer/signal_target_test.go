package tracer

import "testing"

func TestWhichThreadsStayForSignals(t *testing.T) {
	// In each row the main thread and the first worker sleep, unless the change says otherwise.
	for name, c := range map[string]struct {
		change func(main, first, second *thread)
		// want says whether the second worker, which is ready to be detached, stays.
		want bool
	}{
		"the main thread lingers":  {func(_, _, _ *thread) {}, true},
		"only a worker lingers":    {func(main, _, _ *thread) { main.readyToDetach = true }, false},
		"that worker has children": {func(main, first, _ *thread) { main.readyToDetach, first.hasForked = true, true }, true},
		"the main thread has gone": {func(main, _, _ *thread) { main.exiting = true }, false},
		"a debugger wants it":      {func(_, _, second *thread) { second.mustDetach = true }, false},
		"the trace goes on":        {func(main, _, _ *thread) { main.detaching = false }, false},
	} {
		main := fakeThread(t)
		first, second := main.addSibling(), main.addSibling()
		main.detaching, second.readyToDetach = true, true
		c.change(main, first, second)
		main.tracer.findSignalTargets()
		main.tracer.findSignalTargets() // The end of a trace repeats it for a process that was detached early.
		if got := second.staysForSignals(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
		main.tracer.endSignalTarget(main)
		main.tracer.endSignalTarget(first)
		if second.staysForSignals() {
			t.Errorf("%s: it stays after the others have ended their calls", name)
		}
	}
}
