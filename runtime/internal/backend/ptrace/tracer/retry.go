package tracer

import "slices"

// A thread may come to a breakpoint twice for one pass: its instruction faults and a signal handler repairs the cause,
// or it is put off. Only the first time is a hit.

// spot is an instruction in a stack frame.
type spot struct{ pc, sp uint64 }

type retries struct {
	// suspended are the instructions that have been hit and not completed, and to which a signal handler may return.
	suspended []spot
	// again is one that the thread is about to try again.
	again spot
}

// suspendAt notes that a thread is about to take a signal at an instruction that it has hit. If no handler runs, the
// thread tries it again at once.
func (r *retries) suspendAt(s spot) {
	const most = 64 // Handlers that never return leave theirs behind.
	r.suspended, r.again = append(r.suspended[max(len(r.suspended)-most, 0):], s), s
}

// returnedTo notes that a signal handler has returned.
func (r *retries) returnedTo(s spot) {
	if slices.Contains(r.suspended, s) {
		r.again = s
	}
}

// isRepeat reports whether a thread that is at a breakpoint has already been counted there.
func (r *retries) isRepeat(s spot) bool {
	repeats := r.again == s
	r.again, r.suspended = spot{}, slices.DeleteFunc(r.suspended, func(other spot) bool { return other == s })
	return repeats
}
