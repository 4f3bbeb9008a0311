package tracer

import (
	"errors"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// blockSignals keeps signals pending until the function that it returns is called. The exceptions stay as they are,
// but SIGTRAP is unblocked if it is one.
func (th *thread) blockSignals(except uint64) (restore func()) {
	var mask uint64
	transfer(th, unix.PTRACE_GETSIGMASK, &mask)
	all := ^except | mask&^trapBit
	transfer(th, unix.PTRACE_SETSIGMASK, &all)
	return func() { transfer(th, unix.PTRACE_SETSIGMASK, &mask) }
}

// runUntil resumes one thread until a stop is the wanted one. It is false if the thread was killed.
func (t *tracer) runUntil(th *thread, op int, wanted func(stop) bool) bool {
	th.do(op, 0)
	return t.waitUntil(th, op, wanted)
}

// runToCall resumes one thread until the next start or end of a system call.
func (t *tracer) runToCall(th *thread) bool {
	return t.runUntil(th, unix.PTRACE_SYSCALL, func(s stop) bool { return s.status.StopSignal() == syscallStop })
}

// waitUntil is runUntil for a thread that has been resumed. If that runs the program's code, it may block on a page
// that another thread is to supply. So if it sleeps it is interrupted, and the caller should want that stop.
func (t *tracer) waitUntil(th *thread, op int, wanted func(stop) bool) bool {
	for paused := false; ; {
		s := stop{tid: th.tid}
		if _, err := unix.Wait4(th.tid, &s.status, unix.WALL, nil); err != nil {
			if isDead(th.tid) {
				return false
			}
			if th.stepping && isAsleep(th.tid) {
				th.stalled = true
				th.do(unix.PTRACE_INTERRUPT, 0)
			}
			continue
		}
		switch {
		case !s.status.Stopped(), s.event() == unix.PTRACE_EVENT_EXIT, s.event() == unix.PTRACE_EVENT_EXEC:
			if t.postpone(s); s.event() == unix.PTRACE_EVENT_EXEC {
				t.drop(s.tid)
			}
			return false
		case wanted(s):
			if paused { // perhaps by job control, which must have its turn
				th.do(unix.PTRACE_INTERRUPT, 0)
			}
			return true
		case s.status.StopSignal() == unix.SIGSTOP && s.event() == 0:
			th.do(op, unix.SIGSTOP)
		default:
			paused = true
			th.do(op, 0)
		}
	}
}

var errForbidden = errors.New("its seccomp filter may forbid the system call")

// inject has a thread make a system call. The thread must be stopped at a breakpoint or by PTRACE_INTERRUPT.
func (t *tracer) inject(th *thread, name sysName, args ...uint64) (uint64, error) {
	var saved step.Regs
	if !th.getRegs(&saved) {
		return 0, unix.ESRCH
	}
	r, c := saved, abiOf(&saved)
	if r.Enter(c.gateSet, th.findGate()); r.PC() == 0 {
		return 0, errors.New("the program has no system call instruction")
	}
	if c.wordSize == 4 {
		args = slices.Clone(args)
		for i := range args {
			args[i] &= math.MaxUint32
		}
	}
	if !th.allows(c, name, r.PC()+c.gateSize, args...) {
		return 0, errForbidden
	}
	r.Word[c.running] = math.MaxUint64 // so that a call which the thread was in is not restarted now
	r.Word[c.number] = c.numbers[name]
	for i, place := range c.args {
		if r.Word[place] = 0; i < len(args) {
			r.Word[place] = args[i]
		}
	}
	defer th.blockSignals(bit(unix.SIGSYS))() // A seccomp filter may raise it.
	th.setRegs(&r)
	if !t.runToCall(th) {
		return 0, unix.ESRCH
	}
	if host.forceCall(th, c.numbers[name]); !t.runToCall(th) {
		return 0, unix.ESRCH
	}
	th.getRegs(&r)
	// A call that the thread was in is restarted only from a stop on the way to signals.
	th.do(unix.PTRACE_INTERRUPT, 0)
	if !t.runUntil(th, unix.PTRACE_CONT, func(s stop) bool { return s.event() == unix.PTRACE_EVENT_STOP }) {
		return 0, unix.ESRCH
	}
	th.setRegs(&saved)
	th.do(unix.PTRACE_INTERRUPT, 0) // That stop may have been one of job control too.
	if n := result(&r); n < 0 {
		return 0, unix.Errno(-n)
	}
	return r.Word[c.result], nil
}

// findGate returns the address of a system call instruction for a stopped thread, or 0.
func (th *thread) findGate() uint64 {
	var r step.Regs
	th.getRegs(&r)
	s, c := th.space, abiOf(&r)
	if there := make([]byte, c.gateSize); s.mem != nil && (!th.Load(s.gate, there) || !c.isGate(there)) {
		s.gate = th.searchGate(c)
	}
	return s.gate
}

// searchGate begins with the highest mapping, which is the loader's or a library's.
func (th *thread) searchGate(c *abi) uint64 {
	chunk, alignment := make([]byte, 64<<10), len(c.gateSet.Trap())
	for i := len(th.space.regions) - 1; i >= 0; i-- {
		r := th.space.regions[i]
		for at := uint64(r.Start); r.Executable && r.isFile() && at < uint64(r.End); at += uint64(len(chunk)) {
			n := th.read(at, chunk[:min(uint64(len(chunk)), uint64(r.End)-at)])
			for offset := 0; offset < n; offset += alignment {
				if c.isGate(chunk[offset:n]) {
					return at + uint64(offset)
				}
			}
		}
	}
	return 0
}

// redZone is how much of the stack below its pointer a program may use, at most.
const redZone = 128
