package tracer

import (
	"probescript/runtime/internal/backend"
)

// A parked thread is left stopped while the tracer goes on with others.

// alone calls do while the other threads of a stopped thread's process are parked, with their hits handled. It does
// not if the thread is killed meanwhile.
func (t *tracer) alone(th *thread, do func()) {
	if t.leaving {
		do()
		return
	}
	th.halter = th
	isOther := func(other *thread) bool { return other.process == th.process && other != th }
	for _, other := range t.threads {
		if isOther(other) {
			other.interrupt()
		}
	}
	t.await(func(other *thread) bool { return isOther(other) && !other.parked })
	if th.halter = nil; t.threads[th.tid] == th {
		do()
	}
	for _, other := range t.threads {
		if signal := other.halted; isOther(other) && signal != 0 {
			other.halted, other.parked = 0, false
			t.goOn(other, signal)
		}
	}
	for _, s := range th.deferred {
		if other := t.threads[s.tid]; other != nil && isOther(other) && !other.exiting {
			t.backlog = append(t.backlog, s)
		}
	}
	th.deferred = nil
}

// halting reports whether the thread is to be parked for another one.
func (th *thread) halting() bool { return th.halter != nil && th.halter != th }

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
		if th.holds--; th.holds == 0 && th.parked && t.threads[th.tid] == th {
			th.parked = false
			t.resume(th, 0)
		}
	}
	t.holding = t.holding[count:]
}
