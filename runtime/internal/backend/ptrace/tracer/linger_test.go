package tracer

import (
	"math"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestWhichThreadsLinger(t *testing.T) {
	d := openDescriptors(t)
	timed, forever := args{3: 60_000}, args{3: math.MaxUint32}
	halfDone := func(th *thread) { th.call.done = 40 }
	for _, c := range []struct {
		name   string
		call   sysName
		args   args
		change func(*thread)
		want   bool
	}{
		{"a wait with no timeout", sysEpollWait, forever, nil, false},
		{"a timeout that can be shortened", sysEpollWait, timed, nil, false},
		{"a timeout that cannot", sysEpollPwait2, args{3: inHeap}, func(th *thread) { th.call.next = inProgram }, true},
		{"a sleep whose deadline the kernel keeps", sysNanosleep, args{inHeap}, func(th *thread) { th.call.next, th.call.inRestartBlock = inProgram, true }, false},
		{"a setting that is not known yet", sysEpollWait, forever, func(th *thread) { th.call.pendingQuery = new(settingQuery) }, true},
		{"a write that has sent nothing", sysWrite, args{d.pipe}, nil, false},
		{"a write that is half done", sysWrite, args{d.pipe}, halfDone, true},
		{"a SIGPIPE that is to be suppressed", sysWrite, args{d.pipe}, func(th *thread) { th.call.extraSignal = unix.SIGPIPE }, true},
		{"a thread that a debugger wants", sysWrite, args{d.pipe}, func(th *thread) { halfDone(th); th.mustDetach = true }, false},
		{"a process that is detached by force", sysWrite, args{d.pipe}, func(th *thread) { halfDone(th); th.forceDetach = true }, false},
	} {
		// The thread has stopped between the exit of its call and the restart.
		th := fakeCall(t, c.call, c.args).change(c.change)
		th.call.active, th.call.restarting, th.detaching = false, true, true
		stays := th.tracer.staysForCall(th)
		th.readyToDetach = !stays
		if stays != c.want || th.needsTracer() != c.want {
			t.Errorf("%s: it stays: %t, it needs the tracer: %t", c.name, stays, th.needsTracer())
		}
	}
}

func TestWhichSleepersNeedTheTracer(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*thread)
		want   bool
	}{
		"a call that was never restarted": {nil, false},
		"a call with an alarm":            {func(th *thread) { th.call.deadline = time.Now() }, true},
		"a transfer that is half done":    {func(th *thread) { th.call.done = 1 }, true},
		"a thread that was interrupted":   {func(th *thread) { th.stopRequested = true }, true},
		"a fork, which copies the memory": {func(th *thread) { th.call.name = sysClone }, true},
		"a wait in vfork":                 {func(th *thread) { th.call.name, th.vforking = sysVfork, true }, false},
		"a thread that has been killed":   {func(th *thread) { th.call.done, th.exiting = 1, true }, false},
	} {
		th := fakeCall(t, sysEpollWait, args{}).change(c.change)
		th.detaching = true
		if got := th.needsTracer(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
