package tracer

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// stepState is the state of a thread that the tracer single-steps.
type stepState struct {
	// stepping is set while it runs a step. stalled is set if it blocked during the step, and had to be interrupted.
	stepping, stalled bool
	// interceptedTrap is a SIGTRAP that was sent to it during the step.
	interceptedTrap *siginfo
	// resent holds the original siginfo of each signal that the tracer has sent it again.
	resent []siginfo
}

// stepInPlace gets a thread past an instruction that can be neither emulated nor displaced. It removes the breakpoint
// for that one step, during an all-stop.
func (t *tracer) stepInPlace(th *thread, b *breakpoint, r step.Regs) {
	here := frameLocation{r.PC(), r.SP()}
	if th.mustPark() {
		th.again = here
		r.SetPC(here.pc + host.pcAfterTrap) // That is where the trap left it.
		th.setRegs(&r)
		th.deferTrap()
		return
	}
	var signal unix.Signal
	alive := false
	th.setRegs(&r)
	t.withOthersStopped(th, func() { signal, alive = t.runOriginal(th, here.pc, b) })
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
	th.mustIgnoreTrap = th.trapHandler == sigIgnore
	t.deliver(th, signal)
}

// runOriginal runs the instruction of a breakpoint at its own address. Its results are those of runUntilTrap.
func (t *tracer) runOriginal(th *thread, at uint64, b *breakpoint) (unix.Signal, bool) {
	s, trap := th.space, b.Set.Trap()
	if !b.inserted || !s.replace(at, trap, b.Code) {
		return unix.SIGTRAP, true
	}
	defer s.replace(at, b.Code, trap)
	defer th.blockSignals(faultSignals)()
	defer th.resendTrap()
	op, next := unix.PTRACE_SINGLESTEP, at+b.inst.RunTo()
	if code := string(s.code(next, len(trap))); next != at && s.replace(next, code, trap) {
		defer s.replace(next, trap, code)
		op = unix.PTRACE_CONT
	}
	for {
		before := th.interceptedTrap
		signal, alive := t.runUntilTrap(th, op)
		var r step.Regs
		if !alive || !th.getRegs(&r) {
			return 0, false
		}
		if op == unix.PTRACE_CONT && r.PC() == next+host.pcAfterTrap {
			r.SetPC(next)
			th.setRegs(&r)
		}
		if th.interceptedTrap == before || r.PC() != at {
			return signal, true
		}
	}
}

// runUntilTrap resumes a thread until it traps or faults, and returns that signal. It returns 0 if the thread blocked
// instead. alive is false if the thread was killed.
func (t *tracer) runUntilTrap(th *thread, op int) (signal unix.Signal, alive bool) {
	th.stepping, th.stalled = true, false
	defer func() { th.stepping = false }()
	alive = t.runUntil(th, op, func(s stop) bool {
		if s.event() == unix.PTRACE_EVENT_STOP {
			return th.stalled && !hasTrap(th.tid, "SigPnd")
		}
		if faultSignals&signalBit(s.status.StopSignal()) != 0 {
			signal = s.status.StopSignal()
		}
		return signal != 0
	})
	var info siginfo
	th.stalled = signal == 0
	if alive && signal == unix.SIGTRAP && ptraceValue(th, unix.PTRACE_GETSIGINFO, &info) && !info.isFault() {
		th.interceptedTrap = &info
	}
	return signal, alive
}

// The values of si_code for a signal from kill and from tgkill.
const byKill, byTgkill = 0, -6

// resendTrap makes a SIGTRAP that was intercepted during a step pending again. A step unblocks that signal, so a thread can
// take one that was sent to its process, and that only another thread accepts.
func (th *thread) resendTrap() {
	switch info := th.interceptedTrap; {
	case info == nil:
	case info.code != byTgkill && th.blocksTrap():
		th.resentTrap = info
		_ = unix.Kill(th.pid, unix.SIGTRAP)
	default:
		th.resend(*info)
	}
	th.interceptedTrap = nil
}

// resend makes a signal pending again, because it cannot be delivered at the thread's present stop.
func (th *thread) resend(info siginfo) {
	th.resent = append(th.resent, info)
	_ = unix.Tgkill(th.pid, th.tid, unix.Signal(info.signal))
}

// restoreSender gives a resent signal its original siginfo, just before it is delivered.
func (th *thread) restoreSender(info *siginfo) {
	if first := th.resentTrap; first != nil && info.signal == first.signal && info.code == byKill && int(int32(info.address)) == os.Getpid() {
		*info, th.resentTrap = *first, nil // si_pid lies where si_addr does.
		ptraceValue(th, unix.PTRACE_SETSIGINFO, info)
		return
	}
	i := slices.IndexFunc(th.resent, func(first siginfo) bool { return first.signal == info.signal })
	if i >= 0 && info.code == byTgkill {
		*info = th.resent[i]
		th.resent = slices.Delete(th.resent, i, i+1)
		ptraceValue(th, unix.PTRACE_SETSIGINFO, info)
	}
}
