package tracer

import (
	"fmt"
	"os"
)

// Staying for signals. The kernel discards an ignored signal when it is sent, unless the thread to which it is
// addressed is traced (sig_ignored in kernel/signal.c). If that thread is stopped, or already has a signal pending, the
// kernel wakes another thread to take it (complete_signal). The call of that other thread then fails with EINTR, unless
// it is traced too. So while a thread to which signals are addressed lingers, all the threads of its process stay
// attached.

// staysForSignals reports whether a thread stays attached only because a signal target in its process does.
func (th *thread) staysForSignals() bool {
	return th.signalTargets > 0 && !th.signalTarget && !th.mustDetach
}

// expectsSignals reports whether a thread is a signal target for which ignored signals are likely, and not merely
// possible.
func (th *thread) expectsSignals() bool {
	return th.signalTarget && !th.uninterruptible && (th.hasForked || th.ignoresSignals)
}

// findSignalTargets marks the signal targets among the detaching threads that could not be stopped.
func (t *tracer) findSignalTargets() {
	for _, th := range t.threads {
		if !th.detaching || th.signalTarget || th.mustDetach || th.readyToDetach || th.exiting || th.threadCount == 1 {
			continue
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", th.pid, th.tid))
		th.hasForked = th.hasForked || len(children) > 0
		if th.hasForked || th.tid == th.pid {
			th.signalTarget = true
			th.signalTargets++
		}
	}
}

// endSignalTarget is called when a thread stops lingering. If it was the last signal target of its process, the other
// threads are detached.
func (t *tracer) endSignalTarget(th *thread) {
	if !th.signalTarget {
		return
	}
	th.signalTarget = false
	th.signalTargets--
	if th.signalTargets == 0 {
		t.schedule(func() {
			t.detachThreads(func(other *thread) bool { return other.process == th.process }, (*thread).restartsExactly)
		})
	}
}
