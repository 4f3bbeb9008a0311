package tracer

import (
	"slices"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// stepper is the state of a thread that is run for an instruction at a time.
type stepper struct {
	// stepping says that it has been resumed so, and stalled that it then had to be interrupted.
	stepping, stalled bool
	// swallowed is a SIGTRAP that was sent to it meanwhile.
	swallowed *siginfo
	// resent are the signals that it has been sent again, as they first were.
	resent []siginfo
}

// stepInPlace gets a thread past an instruction that can be neither emulated nor copied. The breakpoint is taken out
// for that one step, while no other thread can pass it.
func (t *tracer) stepInPlace(th *thread, b *breakpoint, r step.Regs) {
	here := spot{r.PC(), r.SP()}
	if th.halting() {
		th.again = here
		th.deferTrap()
		return
	}
	var signal unix.Signal
	alive := false
	th.setRegs(&r)
	t.alone(th, func() { signal, alive = t.runOriginal(th, here.pc, b) })
	if !alive || !th.getRegs(&r) {
		return
	}
	if r.PC() == here.pc && signal != unix.SIGTRAP {
		th.suspendAt(here)
	}
	if signal == 0 || signal == unix.SIGTRAP {
		t.endHit(th)
		return
	}
	th.unrepaired = th.trapHandler == ignored
	t.deliver(th, signal)
}

// runOriginal runs the instruction of a breakpoint. It returns as runBriefly does.
func (t *tracer) runOriginal(th *thread, at uint64, b *breakpoint) (unix.Signal, bool) {
	s, trap := th.space, b.Set.Trap()
	if !b.on || !s.replace(at, trap, b.Code) {
		return unix.SIGTRAP, true
	}
	defer s.replace(at, b.Code, trap)
	defer th.blockSignals(faults)()
	defer th.resendTrap()
	op, next := unix.PTRACE_SINGLESTEP, at+b.inst.RunTo()
	if code := string(s.code(next, len(trap))); next != at && s.replace(next, code, trap) {
		defer s.replace(next, trap, code)
		op = unix.PTRACE_CONT
	}
	for {
		before := th.swallowed
		signal, alive := t.runBriefly(th, op)
		var r step.Regs
		if !alive || !th.getRegs(&r) {
			return 0, false
		}
		if op == unix.PTRACE_CONT && r.PC() == next+host.pastTrap {
			r.SetPC(next)
			th.setRegs(&r)
		}
		if th.swallowed == before || r.PC() != at {
			return signal, true
		}
	}
}

// runBriefly resumes a thread until it traps or faults, and returns that signal. It returns 0 if the thread blocked
// instead. It reports false if the thread was killed.
func (t *tracer) runBriefly(th *thread, op int) (signal unix.Signal, alive bool) {
	th.stepping, th.stalled = true, false
	defer func() { th.stepping = false }()
	alive = t.runUntil(th, op, func(s stop) bool {
		if s.event() == unix.PTRACE_EVENT_STOP {
			return th.stalled && !hasTrap(th.tid, "SigPnd")
		}
		if faults&bit(s.status.StopSignal()) != 0 {
			signal = s.status.StopSignal()
		}
		return signal != 0
	})
	var info siginfo
	if th.stalled = signal == 0; alive && signal == unix.SIGTRAP && transfer(th, unix.PTRACE_GETSIGINFO, &info) && !info.isFault() {
		th.swallowed = &info
	}
	return signal, alive
}

// resendTrap makes a SIGTRAP pending again that a step has swallowed.
func (th *thread) resendTrap() {
	if th.swallowed != nil {
		th.resend(*th.swallowed)
		th.swallowed = nil
	}
}

// resend makes a signal pending again that the thread cannot be given now.
func (th *thread) resend(info siginfo) {
	th.resent = append(th.resent, info)
	_ = unix.Tgkill(th.pid, th.tid, unix.Signal(info.signal))
}

// restoreSender gives a signal that was resent its first siginfo, as the thread is about to take it.
func (th *thread) restoreSender(info *siginfo) {
	const byTgkill = -6 // SI_TKILL
	i := slices.IndexFunc(th.resent, func(first siginfo) bool { return first.signal == info.signal })
	if i >= 0 && info.code == byTgkill {
		*info = th.resent[i]
		th.resent = slices.Delete(th.resent, i, i+1)
		transfer(th, unix.PTRACE_SETSIGINFO, info)
	}
}
