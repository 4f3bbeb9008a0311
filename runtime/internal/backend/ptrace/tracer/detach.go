package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// Detaching has three steps. The breakpoints come out while the program runs. stopForDetach then stops the threads and
// removes whatever else the tracer has put in the process. detachReady finally detaches them. A thread whose system
// call still needs the tracer stays attached; see linger.go.

// endTrace restores every byte and detaches from every thread. It avoids waking the threads that sleep in a system
// call, because the tracer's exit detaches them without an interruption. That also detaches the threads that are dead
// or inside vfork.
func (t *tracer) endTrace() {
	t.verifyAllWritable()
	for began := time.Now(); t.anyThread(func(th *thread) bool { return th.emulatedTracer != nil }) && time.Since(began) < foregroundWait && t.runOnce(); {
		continue
	}
	t.returnPoints = 0
	clear(t.points)
	clear(t.selfChecks)
	t.updateAll()
	saved := t.hasSavedCopies()
	t.ending = true
	t.removeAllCopies()
	unmaps, cleans, lingers := t.chooseUnmappers(), t.chooseCopyRemovers(), t.anyThread((*thread).willLinger)
	t.stopForDetach(everyThread, func(th *thread) bool {
		return unmaps(th) || cleans(th) || th.shouldRestartUntraced() || lingers && th.restartsExactly()
	})
	if saved {
		t.removeSavedCopies()
		t.removeAllCopies() // The program may have made code of one meanwhile.
	}
	if t.anyThread((*thread).needsTracer) {
		t.findSignalTargets()
	}
	t.detachReady()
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

// owesStop reports whether the tracer must wait for a thread to stop before it can finish detaching. That includes a
// thread that is forking, since its child may have copied breakpoints.
func owesStop(th *thread) bool {
	return th.detaching && !th.readyToDetach && (th.stopRequested || !th.inKernel() && !th.staysForSignals() || th.call.isCloning())
}

// detachThreads detaches the chosen threads, whose breakpoints are already out. A thread in a system call is
// interrupted only if disturb says so. Otherwise it is detached when the call ends.
func (t *tracer) detachThreads(chosen, disturb func(*thread) bool) {
	t.stopForDetach(chosen, disturb)
	t.detachReady()
}

// stopForDetach stops the chosen threads as detachThreads describes. It then moves them out of the scratch pads, unmaps
// those, and restores the disposition of SIGTRAP.
func (t *tracer) stopForDetach(chosen, disturb func(*thread) bool) {
	var threads []*thread
	for _, th := range t.threads {
		if chosen(th) {
			th.detaching, th.detachAtStop, threads = true, false, append(threads, th)
		}
	}
	for _, th := range threads {
		if len(th.space.deferredTraps) > 0 {
			t.unpark(th.space)
		}
	}
	for _, th := range threads {
		switch {
		case th.parked && th.call.active && !th.onHold:
			th.parked, th.readyToDetach, th.mustDetach = false, true, th.mustDetach || th.call.conflictsWithTracer()
		case th.parked:
			th.parked, th.onHold, th.allStopSignal = false, false, 0
			t.resume(th, 0)
		case !th.inKernel() || disturb(th):
			th.requestStop()
		}
	}
	t.await(owesStop)
	shared := map[*addressSpace]bool{}
	for _, th := range t.threads {
		shared[th.space] = shared[th.space] || !th.detaching || th.uninterruptible && th.hasStopped && !th.inKernel()
		if th.readyToDetach && len(th.space.scratchPads) > 0 && !th.call.active && t.finishDisplaced(th) {
			th.undoDisplaced(new(siginfo))
		}
	}
	for _, th := range t.threads {
		if th.readyToDetach && !th.call.active && !shared[th.space] {
			t.unmapScratchPads(th)
		}
	}
	for _, th := range t.threads {
		if th.readyToDetach && !th.call.active {
			t.restoreIgnoredTrap(th)
		}
	}
}

// detachReady detaches the threads that are ready. It begins with those to which signals are addressed. The kernel
// queues an ignored signal for a thread that is still traced, and could wake a detached thread to take it.
func (t *tracer) detachReady() {
	for _, first := range []bool{true, false} {
		for _, th := range t.threads {
			th.detachAtStop = th.detaching
			if th.readyToDetach && first == (th.tid == th.pid || th.hasForked) {
				t.detachThread(th)
			}
		}
	}
}

// chooseUnmappers chooses one thread of each address space to unmap the scratch pads, which interrupts its system call.
// It prefers a thread that is in none, and never takes one whose call would then last longer or transfer less.
func (t *tracer) chooseUnmappers() func(*thread) bool {
	chosen := map[*addressSpace]*thread{}
	for _, th := range t.threads {
		if len(th.space.scratchPads) == 0 || th.exiting || th.vforking || th.uninterruptible {
			continue
		}
		if !th.inKernel() || chosen[th.space] == nil && th.restartsExactly() {
			chosen[th.space] = th
		}
	}
	return func(th *thread) bool { return chosen[th.space] == th }
}

// restartsExactly reports whether a thread's call could be interrupted and then restarted without a tracer, with no
// effect that the program could see.
func (th *thread) restartsExactly() bool {
	c := th.call
	c.gotEINTR = true
	if c.done > 0 || th.mayBeCutShort() {
		return false
	}
	l := th.timeoutOf(&c)
	resumes := c.usesRestartBlock() && !host.rewindsEarly && th.allowsRestartSyscall()
	return l.form == noTimeout && th.call.pendingQuery == nil || resumes || th.mayShorten(l)
}

// shouldRestartUntraced reports whether a sleeping thread should be interrupted and detached, and not be left for the
// tracer's exit to detach. An ignored signal just before that exit would make its call fail with EINTR, or resume
// through a restart_syscall that seccomp forbids.
func (th *thread) shouldRestartUntraced() bool {
	c := &th.call
	if !th.allowsRestartSyscall() {
		return c.usesRestartBlock() || th.restartsExactly()
	}
	return c.alarm != nil && th.mayShorten(c.timeout) || c.eintrMeansInterrupted() && th.restartsExactly()
}

// detachThread detaches a thread that is ready, unless it must stay for signals.
func (t *tracer) detachThread(th *thread) {
	t.endSignalTarget(th)
	if th.staysForSignals() {
		th.readyToDetach = false
		th.requestStop() // If job control has stopped it, it must return to PTRACE_LISTEN.
		t.resume(th, 0)
		return
	}
	if c := &th.call; !c.active {
		if c.done > 0 {
			th.setResult(int64(c.done))
		}
		t.cleanUpLate(th)
		t.shortenTimeout(th)
	}
	t.publishCall(th)
	th.ptrace(unix.PTRACE_DETACH, 0)
	t.forgetThread(th.tid)
}

// cleanUpLate does for a thread that has stopped late what stopForDetach could not do without it.
func (t *tracer) cleanUpLate(th *thread) {
	if len(th.space.scratchPads) > 0 && t.finishDisplaced(th) {
		th.undoDisplaced(new(siginfo))
		if t.ending && !th.call.restarting && !t.anyThread(func(other *thread) bool { return other.space == th.space && owesStop(other) }) {
			th.readFilters() // A thread that is no longer traced may have added one.
			t.unmapScratchPads(th)
		}
	}
	t.restoreIgnoredTrap(th)
}

// restoreIgnoredTrap sets SIGTRAP back to SIG_IGN, if a hit has reset it and that is still to be undone.
func (t *tracer) restoreIgnoredTrap(th *thread) {
	if th.trapHandler == sigIgnore && th.mustIgnoreTrap {
		th.mustIgnoreTrap = false
		t.syncAction(th)
	}
}

func (t *tracer) unmapScratchPads(th *thread) {
	for _, a := range th.space.scratchPads {
		if !a.pinned {
			// If it fails, some memory stays mapped that nothing uses.
			_, _ = t.inject(th, sysMunmap, a.start, scratchPadSize)
		}
	}
	th.space.scratchPads = nil
}

// hasPendingHit reports whether a thread has hit a breakpoint and has not dequeued the SIGTRAP yet. If it were detached
// now, that signal would kill it.
func (th *thread) hasPendingHit() bool {
	var r step.Regs
	if !th.getRegs(&r) {
		return false
	}
	if b, _ := th.space.trapAt(&r); b == nil && th.space.copies[r.PC()-host.pcAfterTrap] == nil {
		return false
	}
	return hasTrap(th.tid, "SigPnd") && !hasTrap(th.tid, "SigBlk")
}
