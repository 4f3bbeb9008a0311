package tracer

import (
	"encoding/binary"
	"strconv"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/ptrace/step"
)

// When a thread hits a breakpoint while SIGTRAP is blocked or ignored, the kernel unblocks the signal and makes its
// handler SIG_DFL before the tracer hears of it (force_sig_info_to_task in kernel/signal.c). To put both back, the
// tracer must know them beforehand. Only stopping at every system call would always tell it, so a thread is watched
// like that where programs set up their signals: at its beginning, and in handlers. Later its mask is inferred from
// the other signals, which a hit leaves alone.

const (
	// watchedStops is for how long a thread is watched. A system call makes two.
	watchedStops = 2 * 1000
	trapBit      = 1 << (unix.SIGTRAP - 1)
	// The handlers SIG_DFL and SIG_IGN.
	byDefault, ignored = 0, 1
	maskSize           = 8
)

// masking is what is known of a thread's signal mask.
type masking struct {
	mask uint64
	// young and handling count the stops for which it is still watched: since it began, and since it entered a
	// handler that blocks SIGTRAP.
	young, handling int
	// entering says that it has been given a signal, and will stop at the first instruction of any handler.
	entering bool
}

// watched is always true of a thread that blocks SIGTRAP alone, as nothing would show that it has ceased to.
func (m *masking) watched() bool { return m.young > 0 || m.handling > 0 || m.mask == trapBit }

func (m *masking) blocksTrap() bool { return m.mask&trapBit != 0 }

func hasSignal(tid int, field string, signal unix.Signal) bool {
	set, _ := strconv.ParseUint(procfs.Status(tid, field), 16, 64)
	return set&bit(signal) != 0
}

func hasTrap(tid int, field string) bool { return hasSignal(tid, field, unix.SIGTRAP) }

// noteMask reads the mask of a thread that has hit no breakpoint since it was last repaired.
func (th *thread) noteMask() {
	before := th.blocksTrap()
	transfer(th, unix.PTRACE_GETSIGMASK, &th.mask)
	if !th.blocksTrap() {
		th.handling = 0
	} else if th.entering && !before {
		th.handling = watchedStops
	}
	th.entering = false
}

// repairMask blocks SIGTRAP again after a hit, if it was blocked.
func (th *thread) repairMask() {
	if !th.watched() {
		var now uint64
		if transfer(th, unix.PTRACE_GETSIGMASK, &now); now != th.mask&^trapBit {
			if th.mask = now; now&bit(unix.SIGILL) != 0 { // Nothing blocks that one but a full set.
				th.mask |= trapBit
			}
		}
	}
	if th.blocksTrap() {
		transfer(th, unix.PTRACE_SETSIGMASK, &th.mask)
	}
}

// repairAction gives SIGTRAP its handler back after a hit.
func (t *tracer) repairAction(th *thread) {
	if th.trapHandler == byDefault || th.trapHandler != ignored && !th.blocksTrap() {
		return
	}
	switch th.reset = true; {
	case th.trapHandler != ignored:
		t.syncAction(th)
	case t.leaving || th.halting():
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
	const redZone, actionSize = 128, 32 // No CPU has a larger one of either.
	var r step.Regs
	th.getRegs(&r)
	scratch, kept := r.SP()-redZone-actionSize, make([]byte, actionSize)
	if !th.Load(scratch, kept) {
		return
	}
	defer th.Store(scratch, kept)
	sigaction := func(set, get uint64) bool {
		_, err := t.inject(th, func(c *abi) uint64 { return c.sigaction }, uint64(unix.SIGTRAP), set, get, maskSize)
		return err == nil
	}
	if !sigaction(0, scratch) {
		return
	}
	if now := th.word(&r, scratch); now != byDefault {
		th.trapHandler = now
	} else if th.setWord(&r, scratch, th.trapHandler) {
		sigaction(scratch, 0)
	}
}

// greet handles the first stop of a process.
func (t *tracer) greet(th *thread) {
	th.greeted = true
	t.shed(th)
	// A child may have been forked between another thread's hit and its repair.
	if has := hasTrap(th.tid, "SigCgt") || hasTrap(th.tid, "SigIgn"); has == (th.trapHandler == byDefault) && (has || th.doubtful) {
		t.syncAction(th)
	}
}

// watchAction sees a thread through a sigaction for SIGTRAP, at whose start it is. It reports false if it was killed.
func (t *tracer) watchAction(th *thread, r *step.Regs) bool {
	set, get, before := argument(r, 1), argument(r, 2), th.trapHandler
	after := th.word(r, set)
	if !t.runToCall(th) {
		return false
	}
	if !th.getRegs(r) || result(r) != 0 {
		return true
	}
	if get != 0 && th.word(r, get) == byDefault && t.mayBeReset(th) {
		th.setWord(r, get, before)
	}
	if set != 0 {
		th.trapHandler = after
	}
	return true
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
	case th.halting() && !t.leaving:
		th.parked = true
		th.deferred = append(th.deferred, stop{th.tid, unix.WaitStatus(unix.SIGTRAP<<8 | 0x7f)})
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

// word returns a pointer of the thread's size from its memory, or 0.
func (th *thread) word(r *step.Regs, at uint64) uint64 {
	var word [8]byte
	th.read(at, word[:wordSize(r)])
	return binary.LittleEndian.Uint64(word[:])
}

func (th *thread) setWord(r *step.Regs, at, value uint64) bool {
	return th.Store(at, binary.LittleEndian.AppendUint64(nil, value)[:wordSize(r)])
}
