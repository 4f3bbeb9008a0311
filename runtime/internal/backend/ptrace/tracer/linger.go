package tracer

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Lingering. A call that the tracer has restarted may need the tracer in order to end as it would have untraced: at its
// first deadline, or with the sum of its parts as the result. The kernel keeps neither for a restarted call. So the
// tracer stays attached to such a thread until the call ends, in the background if that takes long.

// foregroundWait is the longest that probescript waits for lingering calls to end.
const foregroundWait = 2 * time.Second

// staysForCall decides whether a stopped thread of a detaching process stays attached for the call that it is about to
// restart, and records that in the call.
func (t *tracer) staysForCall(th *thread) bool {
	c := &th.call
	switch {
	case th.forceDetach || th.mustDetach:
		c.lingers = false
	case c.done > 0 || c.extraSignal != 0:
		c.lingers = true
	case !c.restarting || c.inRestartBlock:
		c.lingers = false
	default:
		c.lingers = t.findDeadline(th) && !th.mayShorten(c.timeout) || c.pendingQuery != nil
	}
	return c.lingers
}

// needsTracer reports whether the program would be harmed in this thread if the tracer exited now.
func (th *thread) needsTracer() bool {
	switch c := &th.call; {
	case th.tid == noTID, th.exiting, th.vforking, th.readyToDetach:
		return false
	case th.uninterruptible && !th.hasStopped: // Its call has been interrupted, unless that is a vfork.
		return !sleepsInClone(th.tid)
	default:
		return owesStop(th) || c.done > 0 || c.extraSignal != 0 || !c.deadline.IsZero() && c.active || c.lingers && c.restarting
	}
}

// willLinger reports whether a thread is in a call that could not finish correctly without the tracer.
func (th *thread) willLinger() bool {
	c := &th.call
	return c.done > 0 || c.active && !c.deadline.IsZero() && !th.mayShorten(c.timeout)
}

// linger handles stops after the trace until no thread needs the tracer.
func (t *tracer) linger() {
	began := time.Now()
	t.serveWhile(func(th *thread) bool {
		c, since := &th.call, time.Since(began)
		soon := t.terminated.Load() || !th.uninterruptible && !c.deadline.IsZero() && c.deadline.Sub(began) < foregroundWait
		return th.needsTracer() && soon && since < foregroundWait || (th.needsTracer() || c.active && c.name.sends()) && since < tick
	})
	// After a terminating signal, the tracer stays only for a thread that may have hit a breakpoint, and would die of it.
	stays := func(th *thread) bool {
		return th.needsTracer() && (!t.terminated.Load() || th.uninterruptible && th.hasStopped && !th.inKernel())
	}
	for {
		if t.anyThread(stays) {
			t.goToBackground()
			t.serveWhile(stays)
		}
		if t.replaced {
			return
		}
		for _, th := range t.threads {
			th.signalTarget, th.signalTargets, th.forceDetach = false, 0, t.terminated.Load()
		}
		t.detachThreads(everyThread, func(th *thread) bool { return th.forceDetach && th.call.done > 0 || th.shouldRestartUntraced() })
		for t.collectAll(); len(t.backlog)+len(t.earlyStops) > 0 && t.handleNext(); {
			t.await(owesStop)
		}
		if !t.anyThread(stays) {
			return
		}
	}
}

// serveWhile handles stops, and the handover requests of later tracers, for as long as any thread is wanted.
func (t *tracer) serveWhile(wanted func(*thread) bool) {
	for t.anyThread(wanted) && !t.replaced {
		for _, th := range t.threads {
			for looked := time.Now(); wanted(th) && !t.replaced; {
				if len(t.requests) > 0 {
					<-t.requests
				}
				if time.Since(looked) > tick {
					looked, th.exiting = time.Now(), isDead(th.tid) || !isTracee(th.tid)
					t.noteUninterruptible(th)
				}
				t.serveHandovers()
				if !t.replaced && !t.runOnce() {
					for tid := range t.threads {
						t.forgetThread(tid)
					}
					return
				}
			}
		}
	}
}

// goToBackground tells probescript that the trace is over, and closes the inherited files, on which others may be
// waiting.
func (t *tracer) goToBackground() {
	if t.background {
		return
	}
	t.background = true
	t.createHandoverFile()
	for _, th := range t.threads {
		if th.needsTracer() {
			t.warn("process %d is restored, but thread %d is in a wait that it could not finish untraced; "+
				"process %d stays attached until that ends", th.pid, th.tid, os.Getpid())
			break
		}
	}
	t.out.send(&Report{Lingers: true})
	_ = unix.Dup3(unix.Stdout, unix.Stderr, 0) // Standard output is /dev/null.
	names, _ := os.ReadDir("/proc/self/fd")
	for _, name := range names {
		fd, _ := strconv.Atoi(name.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > unix.Stderr && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Dup3(unix.Stdout, fd, 0) // The number stays in use, since an os.File may still hold it.
		}
	}
}

// enterWhileDetaching handles a syscall-enter-stop in a detaching process. It reports false if the thread must not be
// resumed.
func (t *tracer) enterWhileDetaching(th *thread) bool {
	switch c := &th.call; {
	case c.name == sysSeccomp, c.name == sysPrctl && (c.args[0] == unix.PR_SET_SECCOMP || c.args[0] == unix.PR_SET_SYSCALL_USER_DISPATCH):
		th.addFilter(nil)
	case th.staysForSignals() && c.conflictsWithTracer():
		th.ptrace(unix.PTRACE_DETACH, 0)
		t.forgetThread(th.tid)
		return false
	}
	return true
}

// conflictsWithTracer reports whether a call may have a different outcome in a thread that is traced.
func (c *call) conflictsWithTracer() bool {
	return c.name == sysExecve || c.name == sysExecveat || c.name == sysPtrace
}
