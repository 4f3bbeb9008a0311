package tracer

import (
	"cmp"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// Hiding interruptions. A system call that sleeps is interrupted when the tracer stops its thread. It is also
// interrupted by any signal that the program ignores, because the kernel delivers those to a traced thread (sig_ignored
// in kernel/signal.c). The program must see neither. So the call is restarted, keeps its deadline (timeout.go), and
// transfers the rest of its data (partial_transfer.go).

// The results by which a call asks to be restarted (include/linux/errno.h).
const (
	errRestartSys    = -512 // ERESTARTSYS
	errRestartNoHand = -514 // ERESTARTNOHAND
	errRestartBlock  = -516 // ERESTART_RESTARTBLOCK
)

// hideInterruption examines the result of a call at its exit, and restarts or completes the call if it was interrupted.
// interrupted says that the tracer has sent PTRACE_INTERRUPT during the call.
func (th *thread) hideInterruption(value int64, interrupted bool) {
	c := &th.call
	c.stopAlarm()
	c.gotEINTR = c.gotEINTR || value == errnoResult(unix.EINTR)
	total := th.sum(uint64(max(value, 0)))
	switch th.chooseExitAction(value, total, interrupted) {
	case returnTimeout:
		th.setResult(c.timeout.result)
	case returnDone:
		th.setResult(int64(c.done))
	case returnTotal:
		th.endTransfer(total, value)
	case kernelResumes:
		c.restarting, c.inRestartBlock = true, true
	case kernelRestarts:
		c.restarting, c.restartCode = true, value
	case restartRest:
		c.done = total
		th.restartCall(errRestartNoHand)
	case restartAgain:
		th.restartCall(errRestartNoHand)
	}
}

// exitAction is what becomes of a call at its syscall-exit-stop.
type exitAction uint8

const (
	returnAsIs     exitAction = iota
	returnTimeout             // Its first deadline has passed.
	returnDone                // Its first deadline has passed, and earlier parts have transferred something.
	returnTotal               // The last part of a transfer has ended.
	kernelResumes             // The kernel resumes it through restart_syscall.
	kernelRestarts            // The kernel restarts it.
	restartAgain              // The tracer restarts it.
	restartRest               // The tracer restarts it for the rest of its data.
)

// chooseExitAction decides that from the call's result. total includes what its earlier parts have transferred.
//
// Most interrupted calls return a restart code, and the kernel restarts them if no handler runs. But some fail with EINTR
// even then (signal(7)), and the tracer turns that into ERESTARTNOHAND. close is the exception, because it has already
// released its descriptor.
func (th *thread) chooseExitAction(value int64, total uint64, interrupted bool) exitAction {
	c := &th.call
	asks := value <= errRestartSys && value >= errRestartBlock
	failed := value == errnoResult(unix.EINTR)
	switch {
	case (asks || failed) && c.isOverdue() && c.done == 0:
		return returnTimeout
	case (asks || failed) && c.isOverdue():
		return returnDone
	case value == errRestartBlock && th.allowsRestartSyscall():
		return kernelResumes
	case value == errRestartBlock, failed && c.name != sysClose && (c.eintrMeansInterrupted() || interrupted || th.isSignaled()):
		return restartAgain
	case (asks || failed) && c.done > 0: // An interrupted recvmmsg leaves this as its socket's pending error.
		return restartAgain
	case asks:
		return kernelRestarts
	case value > 0 && th.continuesTransfer(total, interrupted), value >= 0 && th.continuesUringWait(total, interrupted):
		return restartRest
	case c.done > 0:
		return returnTotal
	}
	return returnAsIs
}

// eintrMeansInterrupted reports whether the call fails with EINTR only when it is interrupted. A driver or a FUSE
// server can make other calls fail so for reasons of its own.
func (c *call) eintrMeansInterrupted() bool {
	switch c.name {
	case sysEpollWait, sysEpollPwait2, sysSemop, sysSemtimedop, sysSigtimedwait, sysGetevents, sysUringEnter:
		return true
	}
	return false
}

// usesRestartBlock reports whether the kernel resumes the call through restart_syscall, which keeps its deadline.
func (c *call) usesRestartBlock() bool {
	return c.name == sysNanosleep || c.name == sysClockNanosleep || c.name == sysPoll || c.name == sysFutex
}

// allowsRestartSyscall reports whether seccomp allows a thread's call to be resumed through restart_syscall.
func (th *thread) allowsRestartSyscall() bool {
	return len(th.filters) == 0 || th.allows(th.call.abi, sysRestart, th.call.next, th.call.args[:]...)
}

// isSignaled reports whether a signal may have interrupted a thread's call. SIGPIPE does not count, since it is an
// effect of a call and not a cause.
func (th *thread) isSignaled() bool {
	pending := procfs.Signals(th.tid, "SigPnd") | procfs.Signals(th.tid, "ShdPnd")
	return pending&^(th.mask|signalBit(unix.SIGPIPE)) != 0 || th.threadCount > 1 && th.tracer.siblingTookSignal(th)
}

// restartCall sets a restart code as the result of a thread's call. The kernel acts on that code only on its path for
// signals, so the thread is also interrupted.
func (th *thread) restartCall(value int64) {
	var r step.Regs
	if th.getRegs(&r) {
		r.Word[th.call.abi.result] = uint64(value)
		th.call.restarting, th.call.restartCode = th.setRegs(&r), value
		th.ptrace(unix.PTRACE_INTERRUPT, 0)
	}
}

// handleReentry handles the entry of a restarted call, under its own number or that of restart_syscall. It reports
// false if the thread was killed.
func (t *tracer) handleReentry(th *thread, number uint64) bool {
	c := &th.call
	if number != c.number {
		if th.allowsRestartSyscall() {
			return true
		}
		host.setCallNumber(th, c.number)
	}
	c.inRestartBlock = false
	t.setAlarm(th)
	if c.pendingQuery != nil {
		c.stopAlarm()
		if !t.runQuery(th) {
			return false
		}
		if th.hasReachedGoal() {
			th.setResult(int64(c.done))
		} else {
			th.restartCall(cmp.Or(c.restartCode, errRestartNoHand))
		}
		return true
	}
	t.shortenRecvmmsg(th)
	if c.done > 0 {
		th.setArguments(th.argumentsForRest())
	}
	return true
}

// beforeSignal is called before a signal is delivered. If a handler will run, a partial transfer ends with the count so
// far, as it would untraced.
func (th *thread) beforeSignal(signal unix.Signal) {
	switch c := &th.call; {
	case !c.restarting && c.done == 0:
	case !procfs.HasSignal(th.tid, "SigCgt", signal):
		th.ignoresSignals = true
	case c.done > 0:
		th.setResult(int64(c.done))
	}
}
