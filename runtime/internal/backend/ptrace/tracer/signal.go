package tracer

import "golang.org/x/sys/unix"

// siginfo is siginfo_t, with the si_addr of a fault. Errno and Rest have names because a copy must preserve them.
type siginfo struct {
	signal  int32
	Errno   int32
	code    int32
	_       int32
	address uint64
	Rest    [104]byte
}

func signalBit(s unix.Signal) uint64 { return 1 << (s - 1) }

// faultSignals are the signals that an instruction can raise. If one is blocked at that moment, the kernel resets its
// handler.
var faultSignals = signalBit(unix.SIGSEGV) | signalBit(unix.SIGBUS) | signalBit(unix.SIGILL) | signalBit(unix.SIGFPE) | signalBit(unix.SIGTRAP) | signalBit(unix.SIGSYS)

func (info *siginfo) isFault() bool {
	return info.code > 0 && faultSignals&signalBit(unix.Signal(info.signal)) != 0
}

// isDeliveryOf reports whether the siginfo is that of a signal-delivery-stop for a signal, and not of a later event
// stop or syscall stop.
func (info *siginfo) isDeliveryOf(signal unix.Signal) bool {
	return unix.Signal(info.signal) == signal && (signal != unix.SIGTRAP || info.code <= 0x80)
}

// handleSignal handles a signal-delivery-stop, which may be that of a breakpoint.
func (t *tracer) handleSignal(th *thread, signal unix.Signal) {
	var info siginfo
	r := &t.machine.regs
	if !ptraceValue(th, unix.PTRACE_GETSIGINFO, &info) || !info.isDeliveryOf(signal) || !th.getRegs(r) {
		return // The thread has been killed since it stopped, and a wait will report that.
	}
	th.noteIgnored(signal)
	if signal == th.call.extraSignal {
		th.call.extraSignal = 0
		t.resume(th, 0)
		return
	}
	th.restoreSender(&info)
	if signal == unix.SIGTRAP {
		t.noticeRemapped(th, r.PC()-host.pcAfterTrap)
	}
	if b, at := th.space.trapAt(r); b != nil && signal == unix.SIGTRAP {
		if info.code == host.trapCode {
			r.SetPC(at)
			th.repairMask()
			t.hit(th, b)
			return
		}
		if th.blocksTrap() { // The hit has merged with a blocked SIGTRAP, which must stay pending.
			r.SetPC(at)
			th.repairMask()
			if t.deliverAndStop(th, signal) {
				t.hit(th, b)
			}
			return
		}
		// A pc inside an instruction means that a hit has merged with a SIGTRAP that was sent. The thread will hit again.
		if host.pcAfterTrap > 0 && th.space.isLongerThanTrap(at, b) {
			r.SetPC(at)
			th.setRegs(r)
		}
	}
	if signal == unix.SIGTRAP && info.code == host.trapCode && t.handleCopiedHit(th, r) {
		t.hit(th, new(breakpoint))
		return
	}
	if !th.callKnown {
		host.adoptCall(th, signal)
	}
	if th.space.scratchPadAt(r.PC()) != nil {
		if !info.isFault() && !t.finishDisplaced(th) {
			return
		}
		th.undoDisplaced(&info)
		if th.stalled && !info.isFault() { // The thread is no longer at a signal-delivery-stop.
			th.resend(info)
			t.resume(th, 0)
			return
		}
		ptraceValue(th, unix.PTRACE_SETSIGINFO, &info)
	}
	th.noteTimer(&info, r.PC())
	th.beforeSignal(signal)
	if signal == unix.SIGTRAP {
		t.deliverTrap(th, &info)
	} else {
		t.deliver(th, signal)
	}
}
