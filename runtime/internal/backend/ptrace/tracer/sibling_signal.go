package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A signal that another thread has taken. A signal for a process wakes one thread, but goes to whichever thread looks for
// it first. The call of the first thread is then interrupted, although no signal is pending by the time that it stops. The
// kernel dequeues the signal and stops the other thread under one lock (get_signal in kernel/signal.c). So once the signal
// is no longer pending, a wait is sure to report that stop, and the tracer takes it as the cause of the interruption.

// siblingTookSignal reports whether another thread has dequeued an ignored signal that may have woken this one.
func (t *tracer) siblingTookSignal(th *thread) bool {
	t.collectAll()
	for _, s := range t.backlog {
		if other := t.threads[s.tid]; other != nil && other.process == th.process && s.status.Stopped() && s.event() == 0 {
			other.noteIgnored(s.status.StopSignal())
		}
	}
	return th.blamesIgnoredSignal(time.Now())
}

// blamesIgnoredSignal reports whether the latest ignored signal of a process explains why a thread's call has ended now.
func (th *thread) blamesIgnoredSignal(now time.Time) bool {
	if !th.ignoredAt.After(th.lastExit) {
		return false
	}
	if now.Sub(th.ignoredAt) < tick {
		return true
	}
	// A socket or terminal also ends a transfer at a timeout or an error, so there an old signal is no evidence.
	kind := th.kindOf(th.call.args[0])
	return kind != socket && kind != terminal
}

// noteIgnored records the time if a thread has stopped with a signal for which the program has no handler.
func (th *thread) noteIgnored(signal unix.Signal) {
	isEffect := signal == syscallStop || signal == unix.SIGTRAP || signal == unix.SIGPIPE
	if !isEffect && th.threadCount > 1 && !procfs.HasSignal(th.tid, "SigCgt", signal) {
		th.ignoredAt = time.Now()
	}
}
