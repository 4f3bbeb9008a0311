package tracer

import (
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// When a thread hits a breakpoint while SIGTRAP is blocked or ignored, the kernel unblocks the signal and makes its
// handler SIG_DFL before the tracer hears of it (force_sig_info_to_task in kernel/signal.c). To put both back, the
// tracer follows the mask and the handler through the system calls and signals that change them.

const (
	trapBit = 1 << (unix.SIGTRAP - 1)
	// The handlers SIG_DFL and SIG_IGN.
	byDefault, ignored = 0, 1
	// unknownHandler stands for one whose address cannot be asked for.
	unknownHandler = 2
	maskSize       = 8
)

// masking is what is known of a thread's signal mask.
type masking struct {
	mask uint64
	// entering says that it has been given a signal, and will stop at the first instruction of any handler.
	entering bool
	// exposed says that the breakpoints are lifted because what a hit of this thread does could not be undone.
	exposed bool
	// unblocked says that SIGTRAP, which the program has blocked, is not blocked until the thread next stops.
	unblocked bool
}

func (m *masking) blocksTrap() bool { return m.mask&trapBit != 0 }

func hasTrap(tid int, field string) bool { return procfs.HasSignal(tid, field, unix.SIGTRAP) }

// noteMask reads the mask of a thread that has hit no breakpoint since it was last repaired.
func (th *thread) noteMask() {
	transfer(th, unix.PTRACE_GETSIGMASK, &th.mask)
	var r step.Regs
	if th.entering && th.getRegs(&r) { // A handler has a stack frame of its own.
		th.call.restarting = th.call.restarting && r.SP() == th.call.sp
		if r.SP() != th.again.sp {
			th.again = spot{}
		}
	}
	th.entering = false
}

// repairMask blocks SIGTRAP again after a hit, if it was blocked.
func (th *thread) repairMask() {
	if th.blocksTrap() {
		transfer(th, unix.PTRACE_SETSIGMASK, &th.mask)
	}
}

// losesHandler reports whether a hit of the thread removes the handler of SIGTRAP.
func (th *thread) losesHandler() bool {
	return th.trapHandler == ignored || th.trapHandler != byDefault && th.blocksTrap()
}

// guard keeps a thread that is about to go on from removing a handler which seccomp would not let it put back. If it can,
// it unblocks SIGTRAP while the thread runs the program's code, which cannot tell. Otherwise it lifts the breakpoints.
func (t *tracer) guard(th *thread, signal unix.Signal) {
	exposed := th.isVulnerable()
	switch {
	case !exposed || th.trapHandler == ignored:
	case th.call.active || signal != 0: // It will stop again first.
		exposed = th.exposed
	case th.hasCallsMask(): // To set the mask would end that of the call before its signal is taken.
	case !hasTrap(th.tid, "SigPnd") && !hasTrap(th.tid, "ShdPnd"):
		mask := th.mask &^ trapBit
		th.unblocked, exposed = transfer(th, unix.PTRACE_SETSIGMASK, &mask), false
	}
	t.expose(th, exposed)
}

func (th *thread) isVulnerable() bool {
	return len(th.filters) > 0 && th.losesHandler() && !th.maySetAction()
}

// hasCallsMask reports whether a thread still has the mask that a call such as ppoll has given it.
func (th *thread) hasCallsMask() bool { return procfs.Signals(th.tid, "SigBlk") != th.mask }

// reblock gives a stopped thread the mask that the program has set.
func (th *thread) reblock() {
	if th.unblocked {
		th.unblocked = false
		transfer(th, unix.PTRACE_SETSIGMASK, &th.mask)
	}
}

// expose lifts the breakpoints for a thread, or ends that.
func (t *tracer) expose(th *thread, exposed bool) {
	if exposed == th.exposed {
		return
	}
	if th.exposed = exposed; exposed {
		t.lift(th, "the program blocks or ignores SIGTRAP under a seccomp filter, so a hit could not be undone")
	} else {
		t.unlift(th)
	}
}

// maySetAction reports whether the filters allow the calls of syncAction.
func (th *thread) maySetAction() bool {
	c, trap, anywhere := th.call.abi, uint64(unix.SIGTRAP), th.call.sp
	if c == nil {
		c = abis[host.sets[0]]
	}
	next := th.space.gate + c.gateSize
	return th.trapHandler != unknownHandler &&
		th.allows(c, sysSigaction, next, trap, 0, anywhere, maskSize) && th.allows(c, sysSigaction, next, trap, anywhere, 0, maskSize)
}

// repairAction gives SIGTRAP its handler back after a hit.
func (t *tracer) repairAction(th *thread) {
	if !th.losesHandler() || th.isVulnerable() {
		return
	}
	switch th.reset = true; {
	case th.trapHandler != ignored:
		t.syncAction(th)
	case th.leaving || th.halting():
		th.unrepaired = true
	default:
		// Ignoring a signal discards it where it is pending, which would lose the trap of another thread.
		t.alone(th, func() { t.syncAction(th) })
		th.unrepaired = false
	}
}

// syncAction learns the handler of SIGTRAP, or puts it back if the kernel has none. The rest of the action survives
// a hit. The thread must be stopped as inject needs it.
func (t *tracer) syncAction(th *thread) {
	const actionSize = 32 // No CPU has a larger one.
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
	if now := th.integer(scratch, wordSize(&r)); now != byDefault {
		th.trapHandler = now
	} else if th.trapHandler != unknownHandler && th.Store(scratch, words(wordSize(&r), th.trapHandler)) {
		sigaction(scratch, 0)
	}
}

// greet handles the first stop of a process.
func (t *tracer) greet(th *thread) {
	th.greeted = true
	// A child may have been forked between another thread's hit and its repair.
	if has := hasTrap(th.tid, "SigCgt") || hasTrap(th.tid, "SigIgn"); has == (th.trapHandler == byDefault) && (has || th.doubtful) {
		if t.syncAction(th); has && th.trapHandler == byDefault {
			th.trapHandler = unknownHandler
			if hasTrap(th.tid, "SigIgn") {
				th.trapHandler = ignored
			}
		}
	}
}

// watchAction sees a thread through a sigaction for SIGTRAP, at whose start it is. It reports false if it was killed.
func (t *tracer) watchAction(th *thread) bool {
	set, get, size, before := th.call.args[1], th.call.args[2], th.call.abi.wordSize, th.trapHandler
	after := th.integer(set, size)
	if value, alive := t.finishCall(th); !alive || value != 0 {
		return alive
	}
	if get != 0 && before != unknownHandler && th.integer(get, size) == byDefault && t.mayBeReset(th) {
		th.Store(get, words(size, before))
	}
	if set != 0 {
		th.trapHandler = after
	}
	return true
}

// beginKill has a thread send SIGTRAP to another while that of no hit is pending, with which the kernel would merge it
// (legacy_queue in kernel/signal.c). It reports false if the thread is not to be resumed.
func (t *tracer) beginKill(th *thread, signal uint64) bool {
	if unix.Signal(int32(signal)) != unix.SIGTRAP || th.space.users == 1 {
		return true
	}
	t.finishAlone(th)
	return false
}

// mayBeReset reports whether a hit of another thread may have removed the handler, and has yet to be handled.
func (t *tracer) mayBeReset(th *thread) bool {
	if th.trapHandler == byDefault {
		return false
	}
	for _, other := range t.threads {
		if other.process == th.process && other != th && (other.blocksTrap() || th.trapHandler == ignored) {
			return true
		}
	}
	return th.unrepaired
}

// deliver passes a signal on, and has the thread stop once more, with the mask of its handler.
func (t *tracer) deliver(th *thread, signal unix.Signal) {
	th.noteMask()
	th.entering = true
	th.do(unix.PTRACE_INTERRUPT, 0)
	t.resume(th, signal)
}

// deliverTrap passes on a SIGTRAP of the program's own, while no other thread can remove its handler.
func (t *tracer) deliverTrap(th *thread, info *siginfo) {
	switch {
	case th.trapHandler == ignored && !info.isFault() && !hasTrap(th.tid, "SigCgt"):
		t.resume(th, 0)
	case th.halting():
		th.deferTrap()
	default:
		alive := false
		t.alone(th, func() {
			th.noteMask()
			th.entering = true
			if alive = t.giveAndPause(th, unix.SIGTRAP); alive {
				th.noteMask()
				if th.trapHandler > ignored && !hasTrap(th.tid, "SigCgt") { // SA_RESETHAND
					th.trapHandler = byDefault
				}
			}
		})
		if alive {
			t.resume(th, 0)
		}
	}
}

// giveAndPause gives a thread the signal that it has stopped for, and stops it before its next instruction. A signal
// that it blocks is pending again. It reports false if the thread was killed.
func (t *tracer) giveAndPause(th *thread, signal unix.Signal) bool {
	th.do(unix.PTRACE_INTERRUPT, 0)
	th.do(unix.PTRACE_CONT, signal)
	if !t.waitUntil(th, unix.PTRACE_CONT, func(s stop) bool { return s.event() == unix.PTRACE_EVENT_STOP }) {
		return false
	}
	th.do(unix.PTRACE_INTERRUPT, 0) // That stop may have been one of job control too.
	return true
}
