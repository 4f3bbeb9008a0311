package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// leave restores every byte and lets go of every thread. Those that sleep in a system call are not disturbed if the
// tracer can exit at once, which releases them, as it does those that are dead or inside vfork.
func (t *tracer) leave() {
	t.auditAll()
	for began := time.Now(); t.anyThread(func(th *thread) bool { return th.inspector != nil }) && time.Since(began) < lingering && t.turn(); {
		continue
	}
	t.leaving, t.atReturn = true, 0
	t.sweepStrays()
	clear(t.points)
	clear(t.selfChecks)
	t.updateAll()
	unmaps, cleans, lingers := t.unmappers(), t.strayCleaners(), t.anyThread((*thread).willLinger)
	t.hold(everyThread, func(th *thread) bool {
		return unmaps(th) || cleans(th) || th.isBetterWoken() || lingers && th.restartsExactly()
	})
	if t.anyThread((*thread).needsTracer) {
		t.findAnchors()
	}
	t.detachHeld()
	t.out.send(&Report{Restored: true})
	t.linger()
}

func everyThread(*thread) bool { return true }

func (t *tracer) anyThread(is func(*thread) bool) bool {
	for _, th := range t.threads {
		if is(th) {
			return true
		}
	}
	return false
}

// letGo stops tracing the process of a thread, and any that shares its memory, so that it runs as it would untraced.
// That thread is detached at once. The others stay for the calls that need the tracer, as they do after a trace.
func (t *tracer) letGo(th *thread, why string) {
	th.evicted = true
	t.letProcessGo(th, why)
}

// letProcessGo is letGo with no thread that must be detached at once.
func (t *tracer) letProcessGo(th *thread, why string) {
	s := th.space
	chosen := func(other *thread) bool { return other.process == th.process }
	if !th.leaving {
		t.warn("process %d is no longer traced: %s", th.pid, why)
		why = "a process was let go because " + why
		t.missAll(why)
		s.sweepStrays()
		t.lift(th, why)
		if parent := t.vforkParent(th); parent != nil {
			parent.call.lifted = true // It has the memory to itself again when its vfork ends.
		} else {
			chosen = func(other *thread) bool { return other.space == s }
		}
	}
	cleans := t.strayCleaners()
	t.hold(chosen, func(other *thread) bool { return other.evicted || cleans(other) || other.restartsExactly() })
	t.findAnchors()
	t.detachHeld()
}

// vforkParent returns a thread of another process that waits in vfork in the memory of a thread, or nil.
func (t *tracer) vforkParent(th *thread) *thread {
	for _, parent := range t.threads {
		if parent.space == th.space && parent.vforking && parent.process != th.process && !parent.call.lifted {
			return parent
		}
	}
	return nil
}

// abandon detaches all the threads of a process that is being let go, even if that cuts their calls short.
func (t *tracer) abandon(pid int) {
	chosen := func(th *thread) bool { return th.pid == pid && !th.exiting }
	for _, th := range t.threads {
		if chosen(th) {
			th.anchor, th.anchors, th.abandoned = false, 0, true
		}
	}
	t.dismiss(chosen, chosen)
}

// dropReplacedLeaders forgets each main thread that the exec of a detached thread has replaced. No wait reports that
// (de_thread in fs/exec.c).
func (t *tracer) dropReplacedLeaders() {
	for tid, th := range t.threads {
		if th.leaving && th.exiting && tid == th.pid && !isOurs(tid) {
			t.drop(tid)
		}
	}
}

// isDue reports whether a thread that is being let go has yet to pause. One that is forking may have copied breakpoints.
func isDue(th *thread) bool {
	return th.leaving && !th.held && (th.summoned || !th.inKernel() && !th.isEscort() || th.call.isCloning())
}

// dismiss detaches the chosen threads, whose breakpoints are out. Of those in a system call, it interrupts only the
// ones to disturb. The others are detached when they next pause.
func (t *tracer) dismiss(chosen, disturb func(*thread) bool) {
	t.hold(chosen, disturb)
	t.detachHeld()
}

// hold stops them for good, and takes out what else the tracer has put in their processes.
func (t *tracer) hold(chosen, disturb func(*thread) bool) {
	var threads []*thread
	for _, th := range t.threads {
		if chosen(th) {
			th.leaving, th.released, threads = true, false, append(threads, th)
		}
	}
	for _, th := range threads {
		if len(th.space.deferred) > 0 {
			t.unpark(th.space)
		}
	}
	for _, th := range threads {
		switch {
		case th.parked && th.call.active && !th.onHold:
			th.parked, th.held, th.evicted = false, true, th.evicted || th.call.conflictsWithTracer()
		case th.parked:
			th.parked, th.onHold, th.halted = false, false, 0
			t.resume(th, 0)
		case !th.inKernel() || disturb(th):
			th.summon()
		}
	}
	t.await(isDue)
	shared := map[*space]bool{}
	for _, th := range t.threads {
		shared[th.space] = shared[th.space] || !th.leaving || th.stuck && th.seen && !th.inKernel()
		if th.held && len(th.space.areas) > 0 && !th.call.active && t.finishDetour(th) {
			th.undoDetour(new(siginfo))
		}
	}
	for _, th := range t.threads {
		if th.held && !th.call.active && !shared[th.space] {
			t.unmapAreas(th)
		}
	}
	for _, th := range t.threads {
		if th.held && !th.call.active {
			t.repairIgnored(th)
		}
	}
}

// detachHeld begins with the threads that signals are for. One that the program ignores is queued if it is for a traced
// thread, and would then wake a detached one.
func (t *tracer) detachHeld() {
	for _, first := range []bool{true, false} {
		for _, th := range t.threads {
			if th.released = th.leaving; th.held && first == (th.tid == th.pid || th.hasForked) {
				t.detachThread(th)
			}
		}
	}
}

// unmappers chooses a thread to unmap the areas of each space, which takes it out of any system call. It prefers one
// that is in none, and passes over any whose call would then take longer or transfer less.
func (t *tracer) unmappers() func(*thread) bool {
	chosen := map[*space]*thread{}
	for _, th := range t.threads {
		if len(th.space.areas) == 0 || th.exiting || th.vforking || th.stuck {
			continue
		}
		if !th.inKernel() || chosen[th.space] == nil && th.restartsExactly() {
			chosen[th.space] = th
		}
	}
	return func(th *thread) bool { return chosen[th.space] == th }
}

// restartsExactly reports whether a thread's call could be interrupted, and go on untraced as if it had not been.
func (th *thread) restartsExactly() bool {
	c := th.call
	if c.failed = true; c.done > 0 || th.mayBeCutShort() {
		return false
	}
	l := th.limitOf(&c)
	resumes := c.sleeps() && !host.forgets && th.mayResume()
	return l.form == unlimited && th.call.open == nil || resumes || th.mayShorten(l)
}

// isBetterWoken reports whether the call that a thread sleeps in should be restarted untraced, not left to the tracer's
// exit. An ignored signal that came just before that would make it fail, or go on by a forbidden restart_syscall.
func (th *thread) isBetterWoken() bool {
	c := &th.call
	if !th.mayResume() {
		return c.sleeps() || th.restartsExactly()
	}
	return c.alarm != nil && th.mayShorten(c.limit) || c.onlyWaits() && th.restartsExactly()
}

// detachThread lets go of a thread that is held, unless it is to be an escort.
func (t *tracer) detachThread(th *thread) {
	if t.endAnchor(th); th.isEscort() {
		th.held = false
		th.summon() // in case job control has stopped it
		t.resume(th, 0)
		return
	}
	if c := &th.call; !c.active {
		if c.done > 0 {
			th.endCall(int64(c.done))
		}
		t.tidyLate(th)
		t.shortenTimeout(th)
	}
	t.bequeath(th)
	th.do(unix.PTRACE_DETACH, 0)
	t.drop(th.tid)
}

// tidyLate does what hold could not do without a thread that has only now been held.
func (t *tracer) tidyLate(th *thread) {
	if len(th.space.areas) > 0 && t.finishDetour(th) {
		th.undoDetour(new(siginfo))
		if t.leaving && !th.call.restarting && !t.anyThread(func(other *thread) bool { return other.space == th.space && isDue(other) }) {
			th.readFilters() // A thread that is no longer traced may have added one.
			t.unmapAreas(th)
		}
	}
	t.repairIgnored(th)
}

// repairIgnored has SIGTRAP ignored again.
func (t *tracer) repairIgnored(th *thread) {
	if th.trapHandler == ignored && th.unrepaired {
		th.unrepaired = false
		t.syncAction(th)
	}
}

func (t *tracer) unmapAreas(th *thread) {
	for _, a := range th.space.areas {
		if !a.pinned {
			// If it fails, some memory stays mapped that nothing uses.
			_, _ = t.inject(th, sysMunmap, a.start, areaSize)
		}
	}
	th.space.areas = nil
}

// owesTrap reports whether a thread has hit a breakpoint and has yet to take its SIGTRAP, which would kill it later.
func (th *thread) owesTrap() bool {
	var r step.Regs
	if !th.getRegs(&r) {
		return false
	}
	if b, _ := th.space.trapAt(&r); b == nil && th.space.strays[r.PC()-host.pastTrap] == nil {
		return false
	}
	return hasTrap(th.tid, "SigPnd") && !hasTrap(th.tid, "SigBlk")
}
