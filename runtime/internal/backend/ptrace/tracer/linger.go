package tracer

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A call that has been restarted may need the tracer in order to end as it would have: at its first deadline, or with
// the sum of its parts. So the tracer stays with those threads after the trace, in the background if that takes long.

// lingering is how near a deadline must be for the end of the trace to wait for it.
const lingering = 2 * time.Second

// keeps decides whether a paused thread that is being let go is to stay for the call that it is about to restart.
func (t *tracer) keeps(th *thread) bool {
	c := &th.call
	c.kept = !th.abandoned && !th.evicted &&
		(c.done > 0 || c.surplus != 0 || c.restarting && !c.resumes && (t.findDeadline(th) && !th.mayShorten(c.limit) || c.open != nil))
	return c.kept
}

// needsTracer reports whether a thread would come to harm if the tracer exited now.
func (th *thread) needsTracer() bool {
	switch c := &th.call; {
	case th.tid == nobody, th.exiting, th.vforking, th.held:
		return false
	case th.stuck && !th.seen: // Its call has been interrupted, unless that is a vfork.
		return !sleepsInClone(th.tid)
	default:
		return isDue(th) || c.done > 0 || c.surplus != 0 || !c.deadline.IsZero() && c.active || c.kept && c.restarting
	}
}

// willLinger reports whether a thread is in a call that cannot be left to itself.
func (th *thread) willLinger() bool {
	c := &th.call
	return c.done > 0 || c.active && !c.deadline.IsZero() && !th.mayShorten(c.limit)
}

// linger sees those calls to their end.
func (t *tracer) linger() {
	began := time.Now()
	t.serveWhile(func(th *thread) bool {
		c, since := &th.call, time.Since(began)
		soon := t.ended.Load() || !th.stuck && !c.deadline.IsZero() && c.deadline.Sub(began) < lingering
		return th.needsTracer() && soon && since < lingering || (th.needsTracer() || c.active && c.name >= sysWrite) && since < tick
	})
	// After a signal to exit, it stays only for a thread that may have reached a breakpoint, and would die of it.
	stays := func(th *thread) bool {
		return th.needsTracer() && (!t.ended.Load() || th.stuck && th.seen && !th.inKernel())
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
			th.anchor, th.anchors, th.abandoned = false, 0, t.ended.Load()
		}
		t.dismiss(everyThread, func(th *thread) bool { return th.abandoned && th.call.done > 0 || th.isBetterWoken() })
		for t.collectAll(); len(t.backlog)+len(t.unclaimed) > 0 && t.handleNext(); {
			t.await(isDue)
		}
		if !t.anyThread(stays) {
			return
		}
	}
}

// serveWhile handles stops, and the requests of other tracers, for as long as any thread is wanted.
func (t *tracer) serveWhile(wanted func(*thread) bool) {
	for t.anyThread(wanted) && !t.replaced {
		for _, th := range t.threads {
			for looked := time.Now(); wanted(th) && !t.replaced; {
				if len(t.requests) > 0 {
					<-t.requests
				}
				if time.Since(looked) > tick {
					looked, th.exiting = time.Now(), isDead(th.tid) || !isOurs(th.tid)
					t.noteStuck(th)
				}
				if t.serveHeirs(); !t.replaced && !t.turn() {
					for tid := range t.threads {
						t.drop(tid)
					}
					return
				}
			}
		}
	}
}

// goToBackground ends the trace for probescript, and closes the files that anyone may be waiting on.
func (t *tracer) goToBackground() {
	if t.background {
		return
	}
	t.background = true
	t.openMailbox()
	for _, th := range t.threads {
		if th.needsTracer() {
			t.warn("process %d is restored, but thread %d is in a wait that it could not finish untraced; "+
				"process %d stays attached until that ends", th.pid, th.tid, os.Getpid())
			break
		}
	}
	t.out.send(&Report{Lingers: true})
	_ = unix.Dup3(unix.Stdout, unix.Stderr, 0) // which is /dev/null
	names, _ := os.ReadDir("/proc/self/fd")
	for _, name := range names {
		fd, _ := strconv.Atoi(name.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > unix.Stderr && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Dup3(unix.Stdout, fd, 0) // It was inherited. Its number stays taken, since a File may have it.
		}
	}
}

// A signal that the program ignores is queued if it is addressed to a traced thread. While that one is stopped for such a
// signal, the next wakes another thread (complete_signal in kernel/signal.c), whose call fails unless it is traced too. So
// a thread to which the signals of a process are addressed is an anchor, and the others escort it for as long as it stays.
// That is the main thread, and for SIGCHLD the parent of the child.

func (th *thread) isEscort() bool { return th.anchors > 0 && !th.anchor && !th.evicted }

// expectsSignals reports whether a thread is an anchor for which ignored signals are likely, and not just possible.
func (th *thread) expectsSignals() bool {
	return th.anchor && !th.stuck && (th.hasForked || th.ignoresSignals)
}

// findAnchors chooses among the threads that are being let go and could not be held.
func (t *tracer) findAnchors() {
	for _, th := range t.threads {
		if !th.leaving || th.anchor || th.evicted || th.held || th.exiting || th.members == 1 {
			continue
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", th.pid, th.tid))
		th.hasForked = th.hasForked || len(children) > 0
		if th.hasForked || th.tid == th.pid {
			th.anchor = true
			th.anchors++
		}
	}
}

// endAnchor is for a thread that has come to the end of its call.
func (t *tracer) endAnchor(th *thread) {
	if !th.anchor {
		return
	}
	th.anchor = false
	if th.anchors--; th.anchors == 0 {
		t.schedule(func() {
			t.dismiss(func(other *thread) bool { return other.process == th.process }, (*thread).restartsExactly)
		})
	}
}

// enteredLate handles the start of a call by a thread that is being let go. It reports false if that is not to be resumed.
func (t *tracer) enteredLate(th *thread) bool {
	switch c := &th.call; {
	case c.name == sysSeccomp, c.name == sysPrctl && (c.args[0] == unix.PR_SET_SECCOMP || c.args[0] == unix.PR_SET_SYSCALL_USER_DISPATCH):
		th.addFilter(nil)
	case th.isEscort() && c.conflictsWithTracer():
		th.do(unix.PTRACE_DETACH, 0)
		t.drop(th.tid)
		return false
	}
	return true
}

// conflictsWithTracer reports whether a call may have another outcome in a thread that is traced.
func (c *call) conflictsWithTracer() bool {
	return c.name == sysExecve || c.name == sysExecveat || c.name == sysPtrace
}
