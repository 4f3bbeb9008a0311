package tracer

// Detaching early. The tracer detaches from a process during the trace if staying would change what the process does:
// see debugger.go, setuid.go and fuse.go. Every count is then a lower bound.

// detachEarly stops tracing the process of a thread, and any process that shares its memory, because tracing would
// change what it does. That thread is detached at once. The others may linger, as they do after a trace.
func (t *tracer) detachEarly(th *thread, why string) {
	th.mustDetach = true
	t.detachProcessEarly(th, why)
}

// detachProcessEarly is detachEarly for when no particular thread must be detached at once.
func (t *tracer) detachProcessEarly(th *thread, why string) {
	s := th.space
	chosen := func(other *thread) bool { return other.process == th.process }
	if !th.detaching {
		t.warn("process %d is no longer traced: %s", th.pid, why)
		why = "the tracer detached from a process because " + why
		t.markAllMissed(why)
		t.suspendBreakpoints(th, why)
		t.removeCopies(th)
		if parent := t.vforkParent(th); parent != nil {
			parent.call.suspendsBreakpoints = true // The parent stays traced, and gets its breakpoints back when its vfork ends.
		} else {
			chosen = func(other *thread) bool { return other.space == s }
		}
	}
	cleans := t.chooseCopyRemovers()
	t.stopForDetach(chosen, func(other *thread) bool { return other.mustDetach || cleans(other) || other.restartsExactly() })
	t.findSignalTargets()
	t.detachReady()
}

// vforkParent returns a thread of another process that waits in vfork and shares a thread's memory, or nil.
func (t *tracer) vforkParent(th *thread) *thread {
	for _, parent := range t.threads {
		if parent.space == th.space && parent.vforking && parent.process != th.process && !parent.call.suspendsBreakpoints {
			return parent
		}
	}
	return nil
}

// detachByForce detaches all the threads of a process whose breakpoints are out, even if that cuts their calls short.
func (t *tracer) detachByForce(pid int) {
	chosen := func(th *thread) bool { return th.pid == pid && !th.exiting }
	for _, th := range t.threads {
		if chosen(th) {
			th.signalTarget, th.signalTargets, th.forceDetach = false, 0, true
		}
	}
	t.detachThreads(chosen, chosen)
}

// forgetReplacedLeaders forgets each main thread that was replaced when a detached thread called exec. No wait reports
// that (de_thread in fs/exec.c).
func (t *tracer) forgetReplacedLeaders() {
	for tid, th := range t.threads {
		if th.detaching && th.exiting && tid == th.pid && !isTracee(tid) {
			t.forgetThread(tid)
		}
	}
}
