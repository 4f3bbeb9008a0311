package tracer

// lift takes all the breakpoints out of a thread's address space and lowers its semaphores, until a matching unlift.
func (t *tracer) lift(th *thread, why string) {
	s := th.space
	if s.lifts, s.whyLifted = s.lifts+1, why; s.lifts == 1 {
		t.settleAll(th)
	}
}

func (t *tracer) unlift(th *thread) {
	if th.space.lifts--; th.space.lifts == 0 {
		t.settleAll(th)
	}
}

// endLifts ends those of a thread that has gone.
func (t *tracer) endLifts(th *thread) {
	if t.endClone(th); th.exposed {
		t.unlift(th)
	}
}

// liftIfLetGo keeps the breakpoints out of a new address space, which a process that is being let go has made by a fork
// or an exec.
func (t *tracer) liftIfLetGo(th *thread) {
	if th.leaving && !t.leaving {
		th.space.lifts, th.space.whyLifted = 1, t.unseen
	}
}
