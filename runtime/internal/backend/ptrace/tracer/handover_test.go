package tracer

import "testing"

func TestChooseHandover(t *testing.T) {
	d := openDescriptors(t)
	writes := func(th *thread) { th.call.name, th.call.args = sysWrite, args{d.pipe} }
	withAnother := func(th *thread) {
		other := th.tracer.addThread(noTID-1, th.tracer.newProcess(noTID-1, new(addressSpace)))
		other.hasStopped, other.call.done = true, 1
	}
	for name, c := range map[string]struct {
		change func(*thread)
		want   handoverMethod
	}{
		"a wait":                              {nil, byExiting},
		"a write that was never interrupted":  {writes, byExiting},
		"a write that is half done":           {func(th *thread) { writes(th); th.call.done = 1 }, noHandover},
		"a thread that may have hit":          {func(th *thread) { th.uninterruptible = true }, noHandover},
		"a main thread":                       {func(th *thread) { th.signalTarget = true }, byExiting},
		"a main thread that has had signals":  {func(th *thread) { th.signalTarget, th.ignoresSignals = true, true }, byDetaching},
		"a wait, and another process lingers": {withAnother, byDetaching},
		"a write, and another lingers":        {func(th *thread) { writes(th); withAnother(th) }, noHandover},
	} {
		th := fakeCall(t, sysEpollWait, args{}).change(c.change)
		if got := th.tracer.chooseHandover(th.pid); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
