package tracer

// suspendBreakpoints removes all the breakpoints of a thread's address space and lowers its semaphores, until a
// matching resumeBreakpoints.
func (t *tracer) suspendBreakpoints(th *thread, why string) {
	s := th.space
	s.suspensions, s.whySuspended = s.suspensions+1, why
	if s.suspensions == 1 {
		t.syncBreakpoints(th)
	}
}

func (t *tracer) resumeBreakpoints(th *thread) {
	th.space.suspensions--
	if th.space.suspensions == 0 {
		t.syncBreakpoints(th)
	}
}

// endSuspensions ends the suspensions that were made on behalf of a thread which has gone.
func (t *tracer) endSuspensions(th *thread) {
	t.endClone(th)
	if th.suspendedForTrap {
		t.resumeBreakpoints(th)
	}
}

// suspendIfDetaching keeps the breakpoints out of an address space that a detaching process has just made by a fork or
// an exec.
func (t *tracer) suspendIfDetaching(th *thread) {
	if th.detaching && !t.ending {
		th.space.suspensions, th.space.whySuspended = 1, t.whyUnprobed
	}
}
