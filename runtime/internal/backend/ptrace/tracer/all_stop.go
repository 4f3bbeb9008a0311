package tracer

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A thread is parked when the tracer leaves it stopped and goes on with others. An all-stop, as gdb calls it, parks
// every thread of an address space but one.

// withOthersStopped calls do while no other thread runs code in the address space of a stopped thread. Each of the
// others is then parked with its hit handled, or is in a system call that does not copy the memory. If the thread is
// killed meanwhile, do is not called.
func (t *tracer) withOthersStopped(th *thread, do func()) {
	s := th.space
	if th.detaching || s.users == 1 {
		do()
		return
	}
	s.allStopFor = th
	runs := func(other *thread) bool {
		return other.space == s && other != th && !other.parked && !other.readyToDetach && (!other.inKernel() || other.call.isCloning())
	}
	for _, other := range t.threads {
		if runs(other) && !other.inKernel() {
			other.interrupt()
		}
	}
	t.await(runs)
	s.allStopFor = nil
	if t.threads[th.tid] == th {
		do()
	}
	t.unpark(s)
}

// unpark resumes the threads of an address space that no all-stop or emulated attach holds any longer.
func (t *tracer) unpark(s *addressSpace) {
	for _, th := range t.threads {
		if signal := th.allStopSignal; th.space == s && signal != 0 && !th.mustPark() {
			th.allStopSignal, th.parked = 0, false
			t.resumeOrListen(th, signal)
		}
	}
	s.deferredTraps = slices.DeleteFunc(s.deferredTraps, func(th *thread) bool {
		if th.tid != noTID && !th.exiting && !th.mustPark() {
			th.parked = false
			t.backlog = append(t.backlog, stop{th.tid, unix.WaitStatus(unix.SIGTRAP<<8 | 0x7f)})
		}
		return !th.mustPark()
	})
}

// mustPark reports whether a thread has to be parked on behalf of another.
func (th *thread) mustPark() bool {
	return !th.detaching && (th.space.allStopFor != nil && th.space.allStopFor != th || th.emulatedTracer != nil)
}

// deferTrap parks a thread that has stopped for a SIGTRAP during an all-stop. The stop is handled afresh when the
// all-stop is over.
func (th *thread) deferTrap() {
	th.parked = true
	th.space.deferredTraps = append(th.space.deferredTraps, th)
}

// parkFor parks a thread at a syscall stop until the main loop has run a task. It then resumes the thread, unless the
// task has detached it.
func (t *tracer) parkFor(th *thread, task func()) {
	th.parked = true
	t.schedule(func() {
		if th.tid != noTID && !th.exiting && !th.detaching {
			task()
		}
		if th.tid != noTID && !th.exiting && th.parked {
			th.parked = false
			t.resume(th, 0)
		}
	})
}

// callWithOthersStopped has finish run a thread through the call that it is entering, during an all-stop. It is for
// calls that change the effects of a hit: earlier hits are handled before the call, and later ones under the new rules.
// finish reports false if the thread was killed.
func (t *tracer) callWithOthersStopped(th *thread, finish func() bool) {
	t.parkFor(th, func() { t.withOthersStopped(th, func() { th.parked = finish() }) })
}

// finishWithOthersStopped is callWithOthersStopped for a call whose result does not matter.
func (t *tracer) finishWithOthersStopped(th *thread) {
	t.callWithOthersStopped(th, func() bool {
		_, alive := t.finishCall(th)
		return alive
	})
}
