package tracer

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// A system call that sleeps is interrupted when the tracer stops its thread, and by any signal that the program
// ignores, since the kernel shows those to a tracer (sig_ignored in kernel/signal.c). The program must see neither. So
// the call is restarted, keeps its deadline (timeout.go), and transfers what it had left (partial.go).

// The results by which a call asks to be restarted (include/linux/errno.h).
const (
	restartAlways        = -512 // ERESTARTSYS
	restartUnlessHandled = -514 // ERESTARTNOHAND
	restartFromBlock     = -516 // ERESTART_RESTARTBLOCK
)

// hideInterruption handles the result of a call. prodded says that the tracer has interrupted the thread meanwhile.
func (th *thread) hideInterruption(value int64, prodded bool) {
	c := &th.call
	c.stopAlarm()
	asks := value <= restartAlways && value >= restartFromBlock
	failed := value == failure(unix.EINTR)
	c.failed = c.failed || failed
	total := th.sum(uint64(max(value, 0)))
	switch {
	case (asks || failed) && c.isOverdue() && c.done == 0:
		th.endCall(c.limit.result)
	case (asks || failed) && c.isOverdue():
		th.endCall(int64(c.done))
	case value == restartFromBlock && th.mayResume():
		c.restarting, c.resumes = true, true
	case value == restartFromBlock, failed && c.name != sysClose && (c.onlyWaits() || prodded || th.isSignaled()):
		th.restartCall(restartUnlessHandled)
	case (asks || failed) && c.done > 0: // With no signal, this is what recvmmsg has left as the error of its socket.
		th.restartCall(restartUnlessHandled)
	case asks:
		c.restarting, c.restartsBy = true, value
	case value > 0 && th.goesOn(total, prodded), value >= 0 && th.waitsOn(total, prodded):
		c.done = total
		th.restartCall(restartUnlessHandled)
	case c.done > 0:
		th.endTransfer(total, value)
	}
}

// onlyWaits reports whether nothing but an interruption makes the call fail with EINTR.
func (c *call) onlyWaits() bool {
	switch c.name {
	case sysEpollWait, sysEpollPwait2, sysSemop, sysSemtimedop, sysSigtimedwait, sysGetevents, sysUringEnter:
		return true
	}
	return false
}

// sleeps reports whether the kernel would go on with the call by restart_syscall.
func (c *call) sleeps() bool {
	return c.name == sysNanosleep || c.name == sysClockNanosleep || c.name == sysPoll || c.name == sysFutex
}

// mayResume reports whether seccomp allows that for a thread's call.
func (th *thread) mayResume() bool {
	return len(th.filters) == 0 || th.allows(th.call.abi, sysRestart, th.call.next, th.call.args[:]...)
}

// isSignaled reports whether a signal is pending that may have interrupted a thread. SIGPIPE is an effect, not a cause.
func (th *thread) isSignaled() bool {
	pending := procfs.Signals(th.tid, "SigPnd") | procfs.Signals(th.tid, "ShdPnd")
	return pending&^(th.mask|bit(unix.SIGPIPE)) != 0 || th.members > 1 && th.tracer.siblingTookSignal(th)
}

// siblingTookSignal reports whether another thread has just dequeued an ignored signal. A signal for a process wakes one
// thread, but goes to whichever looks for it first. The kernel dequeues it and stops that thread under one lock
// (get_signal in kernel/signal.c), so once the signal is no longer pending, a wait is sure to report the stop.
func (t *tracer) siblingTookSignal(th *thread) bool {
	t.collectAll()
	for _, s := range t.backlog {
		if other := t.threads[s.tid]; other != nil && other.process == th.process && s.status.Stopped() && s.event() == 0 {
			other.noteIgnored(s.status.StopSignal())
		}
	}
	if !th.ignoredAt.After(th.lastExit) {
		return false
	}
	if time.Since(th.ignoredAt) < tick {
		return true
	}
	// A socket or terminal also ends a transfer at a timeout or an error, so there an old signal is no evidence.
	kind := th.kindOf(th.call.args[0])
	return kind != socket && kind != terminal
}

// noteIgnored is for a thread that has stopped with a signal.
func (th *thread) noteIgnored(signal unix.Signal) {
	isEffect := signal == syscallStop || signal == unix.SIGTRAP || signal == unix.SIGPIPE
	if !isEffect && th.members > 1 && !procfs.HasSignal(th.tid, "SigCgt", signal) {
		th.ignoredAt = time.Now()
	}
}

// restartCall has the kernel begin a thread's call again, or do as the value says if a signal handler runs. The kernel
// does that on its way to signals, where the interrupt sends the thread.
func (th *thread) restartCall(value int64) {
	var r step.Regs
	if th.getRegs(&r) {
		r.Word[th.call.abi.result] = uint64(value)
		th.call.restarting, th.call.restartsBy = th.setRegs(&r), value
		th.do(unix.PTRACE_INTERRUPT, 0)
	}
}

// reentered handles the start of a call that is restarted, under its own number or that of restart_syscall. It reports
// false if the thread was killed.
func (t *tracer) reentered(th *thread, number uint64) bool {
	c := &th.call
	if number != c.number {
		if th.mayResume() {
			return true
		}
		host.forceCall(th, c.number)
	}
	c.resumes = false
	if t.keepDeadline(th); c.open != nil {
		if c.stopAlarm(); !t.answer(th) {
			return false
		}
		if th.hasReachedGoal() {
			th.endCall(int64(c.done))
		} else {
			th.restartCall(cmp.Or(c.restartsBy, restartUnlessHandled))
		}
		return true
	}
	if t.countDown(th); c.done > 0 {
		th.skipDone()
	}
	return true
}

// beforeSignal ends a call that has transferred something, if a signal is about to interrupt it as it would untraced.
func (th *thread) beforeSignal(signal unix.Signal) {
	switch c := &th.call; {
	case !c.restarting && c.done == 0:
	case !procfs.HasSignal(th.tid, "SigCgt", signal):
		th.ignoresSignals = true
	case c.done > 0:
		th.endCall(int64(c.done))
	}
}

// peekCall returns the call in which a thread sleeps that has yet to be stopped (proc_pid_syscall(5)). Its ABI is unknown.
func peekCall(tid int) (c call) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", tid))
	a := &c.args
	if _, err := fmt.Sscan(string(text), &c.number, &a[0], &a[1], &a[2], &a[3], &a[4], &a[5], &c.sp, &c.next); err != nil {
		c.next = 0
	}
	for _, set := range host.sets[:2] {
		if c.next != 0 && abis[set].names[c.number] >= sysEpollWait && c.asleep == (lastRun{}) {
			c.asleep = readLastRun(tid)
		}
	}
	return c
}

// peekAgain looks at a thread once more, just before it is interrupted. An ignored signal may have woken it since it was
// seized, and the look before that is then the better one.
func (th *thread) peekAgain() {
	c, same := &th.call, false
	if c.asleep.sleeps != 0 {
		more := readLastRun(th.tid).sleeps - c.asleep.sleeps
		same = more == 0 || more == 1 && strings.HasPrefix(procfs.Status(th.tid, "State"), "t")
	}
	if !same {
		*c = peekCall(th.tid)
	}
	for _, set := range host.sets[:2] {
		if given := th.readGiven(abis[set].names[c.number], c.args); given != nil && c.next != 0 && isAsleep(th.tid) {
			c.given = given
		}
	}
}

// adoptCall takes over the call that a thread was in when it was seized, which has ended with no stop.
func (th *thread) adoptCall(r *step.Regs, number uint64, args [6]uint64, next uint64) {
	peeked := th.call
	th.noteCall(abiOf(r), number, args, next, r.SP())
	th.call.began = time.Now()
	if peeked.next == next && peeked.sp == r.SP() && peeked.args == args {
		th.call.given, th.call.inherited = peeked.given, peeked.inherited
	}
	// It is the same call if the thread has gone to sleep only once since, for this stop.
	if peeked.asleep.at != 0 && peeked.next == next && peeked.sp == r.SP() && readLastRun(th.tid).sleeps <= peeked.asleep.sleeps+1 {
		th.call.asleep = peeked.asleep
	}
}
