package tracer

import "slices"

// Repeated hits. A thread can reach a breakpoint twice for one execution of its instruction. The instruction may fault
// and be retried after a signal handler has repaired the cause, or the tracer may have put the step off. Only the first
// arrival counts as a hit. The pc and the stack pointer together tell a retry from a new execution, such as one inside
// the handler.

// frameLocation is an instruction in one stack frame.
type frameLocation struct{ pc, sp uint64 }

type retries struct {
	// suspended holds the instructions that were hit but not completed, and to which a signal handler may return.
	suspended []frameLocation
	// again is the instruction that the thread is about to retry.
	again frameLocation
}

// suspendAt notes that a thread is about to take a signal at an instruction that it has hit. If no handler runs, the
// thread retries the instruction at once.
func (r *retries) suspendAt(s frameLocation) {
	const most = 64 // A handler that never returns leaves its entry behind.
	r.suspended, r.again = append(r.suspended[max(len(r.suspended)-most, 0):], s), s
}

// returnedTo notes that a signal handler has returned.
func (r *retries) returnedTo(s frameLocation) {
	if slices.Contains(r.suspended, s) {
		r.again = s
	}
}

// isRepeat reports whether a thread that is at a breakpoint has already been counted there.
func (r *retries) isRepeat(s frameLocation) bool {
	repeats := r.again == s
	r.again, r.suspended = frameLocation{}, slices.DeleteFunc(r.suspended, func(other frameLocation) bool { return other == s })
	return repeats
}
