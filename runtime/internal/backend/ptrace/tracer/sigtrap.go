package tracer

import (
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// The state of SIGTRAP. When a thread hits a breakpoint while SIGTRAP is blocked or ignored, the kernel unblocks the
// signal and resets its handler to SIG_DFL before it tells the tracer (force_sig_info_to_task in kernel/signal.c). To
// be able to restore both, the tracer follows the mask and the handler through the system calls and signals that change
// them.

const (
	trapBit = 1 << (unix.SIGTRAP - 1)
	// These are the handlers SIG_DFL and SIG_IGN.
	sigDefault, sigIgnore = 0, 1
	// unknownHandler stands for a handler whose address the tracer could not ask for.
	unknownHandler = 2
	maskSize       = 8
)

// maskState is what the tracer knows of a thread's signal mask.
type maskState struct {
	mask uint64
	// enteringHandler is set if the thread has been given a signal, and will stop at the first instruction of any
	// handler.
	enteringHandler bool
	// suspendedForTrap is set while the breakpoints are suspended because a hit by this thread could not be undone.
	suspendedForTrap bool
	// maskChanged is set while the thread runs with another mask than the program's. That lasts until its next stop.
	maskChanged bool
}

func (m *maskState) blocksTrap() bool { return m.mask&trapBit != 0 }

// hasTrap reports whether SIGTRAP is in a signal set of /proc/PID/status, such as SigPnd.
func hasTrap(tid int, field string) bool { return procfs.HasSignal(tid, field, unix.SIGTRAP) }

// noteMask reads a thread's signal mask. The thread must not have hit a breakpoint since its mask was last repaired.
func (th *thread) noteMask() {
	ptraceValue(th, unix.PTRACE_GETSIGMASK, &th.mask)
	var r step.Regs
	if th.enteringHandler && th.getRegs(&r) { // If a handler has been entered, the stack pointer has changed.
		th.call.restarting = th.call.restarting && r.SP() == th.call.sp
		if r.SP() != th.again.sp {
			th.again = frameLocation{}
		}
	}
	th.enteringHandler = false
}

// repairMask blocks SIGTRAP again after a hit, if it was blocked.
func (th *thread) repairMask() {
	if th.blocksTrap() {
		ptraceValue(th, unix.PTRACE_SETSIGMASK, &th.mask)
	}
}

// hitResetsHandler reports whether a hit by this thread makes the kernel reset the handler of SIGTRAP.
func (th *thread) hitResetsHandler() bool {
	return th.trapHandler == sigIgnore || th.trapHandler != sigDefault && th.blocksTrap()
}

// adjustMask is called before a thread is resumed. It keeps a hit from resetting a handler that seccomp would not let the
// tracer restore. If it can, it unblocks SIGTRAP until the thread's next system call, which the program cannot notice.
// Otherwise it suspends the breakpoints. It also blocks signals for a respite; see timer_flood.go.
func (t *tracer) adjustMask(th *thread, signal unix.Signal) {
	how := th.chooseProtection(signal, func(set string) uint64 { return procfs.Signals(th.tid, set) })
	mask := th.mask | t.beginRespite(th, signal)
	if how == byUnblocking {
		mask &^= trapBit
	}
	if mask != th.mask {
		th.maskChanged = ptraceValue(th, unix.PTRACE_SETSIGMASK, &mask)
	}
	t.suspendForTrap(th, how == bySuspending)
}

// protection is a way to keep a hit from resetting the handler of SIGTRAP.
type protection uint8

const (
	noProtection protection = iota
	byUnblocking
	bySuspending
)

// chooseProtection decides for a thread that is about to be resumed with a signal, or with 0. status returns a signal set
// of the thread's /proc/PID/status.
func (th *thread) chooseProtection(signal unix.Signal, status func(set string) uint64) protection {
	switch {
	case !th.hitIsIrreversible():
		return noProtection
	case th.trapHandler == sigIgnore: // A hit resets SIG_IGN whatever the mask is.
		return bySuspending
	case th.call.active || signal != 0: // The thread stops again before it runs any code, so nothing need change.
		if th.suspendedForTrap {
			return bySuspending
		}
		return noProtection
	case status("SigBlk") != th.mask: // Setting the mask would end the temporary one of a call such as ppoll too soon.
		return bySuspending
	case (status("SigPnd")|status("ShdPnd"))&trapBit != 0: // Unblocking would deliver it.
		return bySuspending
	}
	return byUnblocking
}

// hitIsIrreversible reports whether a hit would reset a handler that seccomp does not let the tracer restore.
func (th *thread) hitIsIrreversible() bool {
	return len(th.filters) > 0 && th.hitResetsHandler() && !th.maySetAction()
}

// restoreMask gives a stopped thread the mask that the program has set.
func (th *thread) restoreMask() {
	th.endRespite()
	if th.maskChanged {
		th.maskChanged = false
		ptraceValue(th, unix.PTRACE_SETSIGMASK, &th.mask)
	}
}

// suspendForTrap suspends the breakpoints on behalf of a thread, or ends that suspension.
func (t *tracer) suspendForTrap(th *thread, suspend bool) {
	if suspend == th.suspendedForTrap {
		return
	}
	th.suspendedForTrap = suspend
	if suspend {
		t.suspendBreakpoints(th, "the program blocks or ignores SIGTRAP under a seccomp filter, so a hit could not be undone")
	} else {
		t.resumeBreakpoints(th)
	}
}

// maySetAction reports whether the seccomp filters allow the calls that syncAction injects.
func (th *thread) maySetAction() bool {
	c, trap, anywhere := th.call.abi, uint64(unix.SIGTRAP), th.call.sp
	if c == nil {
		c = abis[host.sets[0]]
	}
	next := th.space.syscallInsn + c.insnSize
	return th.trapHandler != unknownHandler &&
		th.allows(c, sysSigaction, next, trap, 0, anywhere, maskSize) && th.allows(c, sysSigaction, next, trap, anywhere, 0, maskSize)
}

// repairAction restores the handler of SIGTRAP after a hit.
func (t *tracer) repairAction(th *thread) {
	if !th.hitResetsHandler() || th.hitIsIrreversible() {
		return
	}
	switch th.handlerWasReset = true; {
	case th.trapHandler != sigIgnore:
		t.syncAction(th)
	case th.detaching || th.mustPark():
		th.mustIgnoreTrap = true
	default:
		// Setting SIG_IGN discards the signal wherever it is pending, which would lose another thread's hit.
		t.withOthersStopped(th, func() { t.syncAction(th) })
		th.mustIgnoreTrap = false
	}
}

// syncAction reads the handler of SIGTRAP, and restores it if the kernel has reset it. A hit changes no other part of
// the struct sigaction. The thread must be stopped as inject requires.
func (t *tracer) syncAction(th *thread) {
	const actionSize = 32 // This is the largest struct sigaction of any ABI.
	var r step.Regs
	th.getRegs(&r)
	scratch, kept := r.SP()-redZone-actionSize, make([]byte, actionSize)
	if !th.Load(scratch, kept) {
		return
	}
	defer th.Store(scratch, kept)
	sigaction := func(set, get uint64) bool {
		_, err := t.inject(th, sysSigaction, uint64(unix.SIGTRAP), set, get, maskSize)
		return err == nil
	}
	if !sigaction(0, scratch) {
		return
	}
	if now := th.integer(scratch, wordSize(&r)); now != sigDefault {
		th.trapHandler = now
	} else if th.trapHandler != unknownHandler && th.Store(scratch, words(wordSize(&r), th.trapHandler)) {
		sigaction(scratch, 0)
	}
}

// initProcess handles the first PTRACE_EVENT_STOP of a process, at which it learns the handler of SIGTRAP.
func (t *tracer) initProcess(th *thread) {
	th.initialized = true
	// A child may have been forked between another thread's hit and its repair.
	if has := hasTrap(th.tid, "SigCgt") || hasTrap(th.tid, "SigIgn"); has == (th.trapHandler == sigDefault) && (has || th.mayLackHandler) {
		t.syncAction(th)
		if has && th.trapHandler == sigDefault {
			th.trapHandler = unknownHandler
			if hasTrap(th.tid, "SigIgn") {
				th.trapHandler = sigIgnore
			}
		}
	}
}

// runSigaction runs a thread from the entry of a sigaction for SIGTRAP to its exit, and notes the new handler. It
// reports false if the thread was killed.
func (t *tracer) runSigaction(th *thread) bool {
	set, get, size, before := th.call.args[1], th.call.args[2], th.call.abi.wordSize, th.trapHandler
	after := th.integer(set, size)
	if value, alive := t.finishCall(th); !alive || value != 0 {
		return alive
	}
	if get != 0 && before != unknownHandler && th.integer(get, size) == sigDefault && t.mayBeReset(th) {
		th.Store(get, words(size, before))
	}
	if set != 0 {
		th.trapHandler = after
	}
	return true
}

// enterTgkill handles the syscall-enter-stop of a call that signals one thread. A SIGTRAP is sent during an all-stop,
// because the kernel would merge it with the pending SIGTRAP of a hit (legacy_queue in kernel/signal.c). It reports
// false if the thread must not be resumed.
func (t *tracer) enterTgkill(th *thread, signal uint64) bool {
	if unix.Signal(int32(signal)) != unix.SIGTRAP || th.space.users == 1 {
		return true
	}
	t.finishWithOthersStopped(th)
	return false
}

// mayBeReset reports whether another thread's hit, which has not been handled yet, may have reset the handler.
func (t *tracer) mayBeReset(th *thread) bool {
	if th.trapHandler == sigDefault {
		return false
	}
	for _, other := range t.threads {
		if other.process == th.process && other != th && (other.blocksTrap() || th.trapHandler == sigIgnore) {
			return true
		}
	}
	return th.mustIgnoreTrap
}

// deliver delivers a signal, and makes the thread stop once more so that the tracer sees the handler's mask.
func (t *tracer) deliver(th *thread, signal unix.Signal) {
	th.noteMask()
	th.enteringHandler = true
	th.ptrace(unix.PTRACE_INTERRUPT, 0)
	t.resume(th, signal)
}

// deliverTrap delivers a SIGTRAP that belongs to the program. It does so during an all-stop, so that no other thread's
// hit can reset the handler.
func (t *tracer) deliverTrap(th *thread, info *siginfo) {
	switch {
	case th.trapHandler == sigIgnore && !info.isFault() && !hasTrap(th.tid, "SigCgt"):
		t.resume(th, 0)
	case th.mustPark():
		th.deferTrap()
	default:
		alive := false
		t.withOthersStopped(th, func() {
			th.noteMask()
			th.enteringHandler = true
			alive = t.deliverAndStop(th, unix.SIGTRAP)
			if alive {
				th.noteMask()
				if th.trapHandler > sigIgnore && !hasTrap(th.tid, "SigCgt") { // SA_RESETHAND
					th.trapHandler = sigDefault
				}
			}
		})
		if alive {
			t.resume(th, 0)
		}
	}
}

// deliverAndStop delivers the signal that a thread has stopped for, and stops the thread before its next instruction. A
// blocked signal becomes pending again. It reports false if the thread was killed.
func (t *tracer) deliverAndStop(th *thread, signal unix.Signal) bool {
	th.ptrace(unix.PTRACE_INTERRUPT, 0)
	th.ptrace(unix.PTRACE_CONT, signal)
	if !t.waitUntil(th, unix.PTRACE_CONT, func(s stop) bool { return s.event() == unix.PTRACE_EVENT_STOP }) {
		return false
	}
	th.ptrace(unix.PTRACE_INTERRUPT, 0) // That stop may also have been a group-stop, which must be reported again.
	return true
}
