package tracer

import (
	"slices"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend"
)

// A parked thread is left stopped while the tracer goes on with others.

// alone calls do while no other thread runs code in the address space of a stopped thread. They are parked with their
// hits handled, or are in system calls that copy no memory. It does not if the thread is killed meanwhile.
func (t *tracer) alone(th *thread, do func()) {
	s := th.space
	if th.leaving || s.users == 1 {
		do()
		return
	}
	s.halter = th
	runs := func(other *thread) bool {
		return other.space == s && other != th && !other.parked && !other.held && (!other.inKernel() || other.call.isCloning())
	}
	for _, other := range t.threads {
		if runs(other) && !other.inKernel() {
			other.interrupt()
		}
	}
	t.await(runs)
	if s.halter = nil; t.threads[th.tid] == th {
		do()
	}
	t.unpark(s)
}

// unpark lets the threads of a space go on that need no longer halt.
func (t *tracer) unpark(s *space) {
	for _, th := range t.threads {
		if signal := th.halted; th.space == s && signal != 0 && !th.halting() {
			th.halted, th.parked = 0, false
			t.goOn(th, signal)
		}
	}
	s.deferred = slices.DeleteFunc(s.deferred, func(th *thread) bool {
		if th.tid != nobody && !th.exiting && !th.halting() {
			th.parked = false
			t.backlog = append(t.backlog, stop{th.tid, unix.WaitStatus(unix.SIGTRAP<<8 | 0x7f)})
		}
		return !th.halting()
	})
}

// halting reports whether the thread is to be parked for another one.
func (th *thread) halting() bool {
	return !th.leaving && (th.space.halter != nil && th.space.halter != th || th.inspector != nil)
}

// deferTrap parks a halting thread that has stopped for a SIGTRAP. That stop is handled afresh when the halt is over.
func (th *thread) deferTrap() {
	th.parked = true
	th.space.deferred = append(th.space.deferred, th)
}

// parkFor parks a thread at a system call until a chore has been done, and then resumes it unless that has let it go.
func (t *tracer) parkFor(th *thread, chore func()) {
	th.parked = true
	t.schedule(func() {
		if th.tid != nobody && !th.exiting && !th.leaving {
			chore()
		}
		if th.tid != nobody && !th.exiting && th.parked {
			th.parked = false
			t.resume(th, 0)
		}
	})
}

// callAlone has finish see a thread through the call that it is starting, which changes what a hit may do. The other
// threads have their hits handled before that, and are guarded after it. finish reports false if the thread was killed.
func (t *tracer) callAlone(th *thread, finish func() bool) {
	t.parkFor(th, func() { t.alone(th, func() { th.parked = finish() }) })
}

// finishAlone is callAlone for a call whose result does not matter.
func (t *tracer) finishAlone(th *thread) {
	t.callAlone(th, func() bool {
		_, alive := t.finishCall(th)
		return alive
	})
}

// announce reports a change to a thread's process. If the consumer asks for it, the thread is parked from when it is
// next resumed until its release.
func (t *tracer) announce(th *thread, exec bool) {
	if t.out.changed(backend.Change{PID: th.pid, Exec: exec}) {
		th.holds++
		t.holding = append(t.holding, th)
	}
}

// release ends the oldest holds.
func (t *tracer) release(count int) {
	for _, th := range t.holding[:count] {
		if th.holds--; th.holds == 0 && th.onHold && t.threads[th.tid] == th {
			th.parked, th.onHold = false, false
			t.resume(th, 0)
		}
	}
	t.holding = t.holding[count:]
}
