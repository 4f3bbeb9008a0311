package tracer

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// syscallStop is the stop signal of a system call under PTRACE_O_TRACESYSGOOD.
const syscallStop = unix.SIGTRAP | 0x80

// stop is a status that wait4 has reported for a thread.
type stop struct {
	tid    int
	status unix.WaitStatus
}

func (s stop) event() int { return int(s.status >> 16) }

// handleNext handles one stop, unless the wait is interrupted. It reports false if there is no thread to wait for.
func (t *tracer) handleNext() bool {
	if t.wakeupPending.Swap(false) {
		t.interruptOverdue()
		return true
	}
	if len(t.backlog) == 0 {
		err := t.collect(-1, 0)
		if errors.Is(err, unix.ECHILD) {
			return false
		}
		if err != nil {
			t.adoptOrphans()
			t.forgetReplacedLeaders()
			return true
		}
		// The kernel reports threads in a fixed order, so the first few could starve the others.
		t.waits++
		if t.waits%4 == 0 && len(t.threads) > 1 {
			t.collectAll()
		}
	}
	s := t.backlog[0]
	t.backlog = t.backlog[1:]
	t.handle(s)
	return true
}

// collectAll adds all the stops that are ready to the backlog. A wait for any thread scans every tracee, so when many
// have stopped it is quicker to ask for each by its id.
func (t *tracer) collectAll() {
	const many = 32
	for n := 1; t.collect(-1, unix.WNOHANG) == nil; n++ {
		if n != many {
			continue
		}
		for tid := range t.threads {
			_ = t.collect(tid, unix.WNOHANG)
		}
	}
}

// collect adds one stop to the backlog: of the given thread, or of any if the id is -1.
func (t *tracer) collect(tid, flags int) error {
	var s stop
	var err error
	if s.tid, err = unix.Wait4(tid, &s.status, unix.WALL|flags, nil); err != nil {
		return err
	}
	if s.tid == 0 {
		return unix.EAGAIN
	}
	t.enqueue(s)
	return nil
}

// enqueue adds a stop to the backlog. An exit or exec event cancels the earlier stops with the same id. That thread has
// been killed, and resuming it could affect the thread that has taken its id in an exec.
func (t *tracer) enqueue(s stop) {
	if s.event() == unix.PTRACE_EVENT_EXIT || s.event() == unix.PTRACE_EVENT_EXEC {
		t.backlog = slices.DeleteFunc(t.backlog, func(old stop) bool {
			return old.tid == s.tid && old.status.Stopped() && old.event() != unix.PTRACE_EVENT_EXEC
		})
	}
	t.backlog = append(t.backlog, s)
}

// await handles stops for as long as some thread is wanted and is able to stop.
func (t *tracer) await(wanted func(*thread) bool) {
	awaited := func(th *thread) bool {
		return th.tid != noTID && !th.exiting && !th.vforking && !t.skipsWait(th) && wanted(th)
	}
	for {
		var queue []*thread
		for _, th := range t.threads {
			if awaited(th) {
				queue = append(queue, th)
			}
		}
		if len(queue) == 0 {
			return
		}
		for looked := time.Now(); len(queue) > 0; {
			switch th := queue[0]; {
			case !awaited(th):
				queue = queue[1:]
			case time.Since(looked) > tick:
				th.exiting = isDead(th.tid) || !isTracee(th.tid)
				if !th.exiting && !t.noteUninterruptible(th) {
					looked = time.Now()
				}
			case !t.handleNext():
				return
			}
		}
	}
}

// handle dispatches one stop. The handler resumes, parks or detaches the thread.
func (t *tracer) handle(s stop) {
	th := t.threads[s.tid]
	switch {
	case !s.status.Stopped():
		t.forgetThread(s.tid)
		delete(t.earlyStops, s.tid)
		return
	case s.event() == unix.PTRACE_EVENT_EXEC:
		t.handleExec(s.tid)
		return
	case th == nil && s.event() == unix.PTRACE_EVENT_EXIT:
		_ = ptrace(unix.PTRACE_CONT, s.tid, 0)
		return
	case th == nil:
		t.earlyStops[s.tid] = earlyStop{s, time.Now()}
		return
	}
	if !th.hasOptions && t.maySetOptions(th) {
		th.setOptions()
	}
	if s.event() != unix.PTRACE_EVENT_STOP {
		th.restoreMask()
	}
	th.onHold, th.uninterruptible = false, false
	if !th.hasStopped {
		t.handleFirstStop(th)
	}
	th.hasStopped, th.readyToDetach, th.parked, th.vforking = true, false, false, s.event() == unix.PTRACE_EVENT_VFORK
	switch signal := s.status.StopSignal(); s.event() {
	case unix.PTRACE_EVENT_STOP:
		t.handleEventStop(th, signal)
	case unix.PTRACE_EVENT_FORK, unix.PTRACE_EVENT_VFORK, unix.PTRACE_EVENT_CLONE:
		t.handleClone(th)
		t.resume(th, 0)
	case unix.PTRACE_EVENT_EXIT:
		t.verifyWritable(th)
		if th.tid == th.pid {
			t.noteLostBreakpoints(th)
			t.cleanSharedMemory(th, th.space)
		}
		th.exiting = true
		th.ptrace(unix.PTRACE_CONT, 0)
	case unix.PTRACE_EVENT_VFORK_DONE:
		t.endClone(th)
		t.resume(th, 0)
	default:
		if signal == syscallStop {
			t.handleSyscallStop(th)
		} else {
			t.handleSignal(th, signal)
		}
	}
}

// handleFirstStop learns the state of a thread that has stopped for the first time.
func (t *tracer) handleFirstStop(th *thread) {
	th.restoreMask()
	th.noteMask()
	if !th.callKnown {
		th.readFilters()
	}
	if th.editedClone != nil {
		th.undoEdits(th.editedClone)
		th.editedClone = nil
	}
}

// resume restarts a thread with PTRACE_SYSCALL, and delivers the signal unless that is 0. It parks the thread instead
// if the consumer holds it.
func (t *tracer) resume(th *thread, signal unix.Signal) {
	if th.holds > 0 && signal == 0 && !th.detaching {
		th.parked, th.onHold = true, true
		return
	}
	t.adjustMask(th, signal)
	th.resumedAt = t.generation
	if th.stopRequested || !th.initialized || (th.detaching && !th.staysForSignals() || th.mustPark()) && !th.inKernel() {
		th.interrupt() // A stop of another kind has used up any earlier interrupt.
	}
	th.ptrace(unix.PTRACE_SYSCALL, signal)
}

// handleEventStop handles a PTRACE_EVENT_STOP: the thread is new, was interrupted, or was stopped or continued by job
// control.
func (t *tracer) handleEventStop(th *thread, signal unix.Signal) {
	if !th.callKnown && signal == unix.SIGTRAP {
		host.adoptCall(th, 0)
	}
	if th.hasPendingHit() { // The hit has changed the mask, and is handled first.
		if signal == unix.SIGTRAP || th.detaching || th.mustPark() {
			th.ptrace(unix.PTRACE_SYSCALL, 0)
		} else {
			th.ptrace(unix.PTRACE_LISTEN, 0)
		}
		return
	}
	th.restoreMask()
	th.restoreFirstArgument()
	th.stopRequested, th.interrupted = false, false
	th.noteMask()
	if !th.initialized {
		t.initProcess(th)
	}
	t.removeReadOnlyCopies(th)
	switch {
	case th.detaching && signal == unix.SIGTRAP && t.staysForCall(th), th.staysForSignals():
		t.resumeOrListen(th, signal)
	case th.detaching:
		th.readyToDetach = true
		if th.detachAtStop {
			t.detachThread(th)
		}
	case th.mustPark():
		th.parked, th.allStopSignal = true, signal
	default:
		t.resumeOrListen(th, signal)
	}
}

// resumeOrListen resumes a thread from a PTRACE_EVENT_STOP. If the signal shows a group-stop, the thread stays stopped
// by PTRACE_LISTEN.
func (t *tracer) resumeOrListen(th *thread, signal unix.Signal) {
	if signal == unix.SIGTRAP {
		t.resume(th, 0)
	} else {
		th.ptrace(unix.PTRACE_LISTEN, 0)
	}
}
