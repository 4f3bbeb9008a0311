package tracer

import (
	"errors"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// blockSignals blocks signals until restore is called. The signals in except keep their state, but SIGTRAP is unblocked
// if it is among them.
func (th *thread) blockSignals(except uint64) (restore func()) {
	var mask uint64
	ptraceValue(th, unix.PTRACE_GETSIGMASK, &mask)
	all := ^except | mask&^trapBit
	ptraceValue(th, unix.PTRACE_SETSIGMASK, &all)
	return func() { ptraceValue(th, unix.PTRACE_SETSIGMASK, &mask) }
}

// runUntil resumes one thread until it reaches a wanted stop. It reports false if the thread was killed.
func (t *tracer) runUntil(th *thread, op int, wanted func(stop) bool) bool {
	th.ptrace(op, 0)
	return t.waitUntil(th, op, wanted)
}

// runToCall resumes one thread until its next syscall stop.
func (t *tracer) runToCall(th *thread) bool {
	return t.runUntil(th, unix.PTRACE_SYSCALL, func(s stop) bool { return s.status.StopSignal() == syscallStop })
}

// waitUntil is runUntil for a thread that has already been resumed. A thread that is being stepped may block on a page
// that another tracee is to supply. It is then interrupted, so the caller should accept that stop.
func (t *tracer) waitUntil(th *thread, op int, wanted func(stop) bool) bool {
	for skipped := false; ; {
		s := stop{tid: th.tid}
		if _, err := unix.Wait4(th.tid, &s.status, unix.WALL, nil); err != nil {
			if isDead(th.tid) {
				return false
			}
			if th.stepping && isAsleep(th.tid) {
				th.stalled = true
				th.ptrace(unix.PTRACE_INTERRUPT, 0)
			}
			continue
		}
		switch {
		case !s.status.Stopped(), s.event() == unix.PTRACE_EVENT_EXIT, s.event() == unix.PTRACE_EVENT_EXEC:
			t.enqueue(s)
			if s.event() == unix.PTRACE_EVENT_EXEC {
				t.forgetThread(s.tid)
			}
			return false
		case wanted(s):
			if skipped { // A skipped stop may have been a group-stop, which must be reported again.
				th.ptrace(unix.PTRACE_INTERRUPT, 0)
			}
			return true
		case s.status.StopSignal() == unix.SIGSTOP && s.event() == 0:
			th.ptrace(op, unix.SIGSTOP)
		default:
			skipped = true
			th.ptrace(op, 0)
		}
	}
}

var errForbidden = errors.New("its seccomp filter may forbid the system call")

// inject makes a thread execute a system call, and restores its registers. The thread must be stopped at a breakpoint
// or at a PTRACE_EVENT_STOP.
func (t *tracer) inject(th *thread, name sysName, args ...uint64) (uint64, error) {
	var saved step.Regs
	if !th.getRegs(&saved) {
		return 0, unix.ESRCH
	}
	r, c := saved, abiOf(&saved)
	r.Enter(c.insnSet, th.findSyscallInsn())
	if r.PC() == 0 {
		return 0, errors.New("the program has no system call instruction")
	}
	if c.wordSize == 4 {
		args = slices.Clone(args)
		for i := range args {
			args[i] &= math.MaxUint32
		}
	}
	if !th.allows(c, name, r.PC()+c.insnSize, args...) {
		return 0, errForbidden
	}
	r.Word[c.running] = math.MaxUint64 // This keeps the kernel from restarting an interrupted call now.
	r.Word[c.number] = c.numbers[name]
	for i, place := range c.args {
		r.Word[place] = 0
		if i < len(args) {
			r.Word[place] = args[i]
		}
	}
	defer th.blockSignals(signalBit(unix.SIGSYS))() // A seccomp filter may raise it.
	th.setRegs(&r)
	if !t.runToCall(th) {
		return 0, unix.ESRCH
	}
	host.setCallNumber(th, c.numbers[name])
	if !t.runToCall(th) {
		return 0, unix.ESRCH
	}
	th.getRegs(&r)
	// The kernel restarts an interrupted call only on its path for signals, so the registers are restored at a stop there.
	th.ptrace(unix.PTRACE_INTERRUPT, 0)
	if !t.runUntil(th, unix.PTRACE_CONT, func(s stop) bool { return s.event() == unix.PTRACE_EVENT_STOP }) {
		return 0, unix.ESRCH
	}
	th.setRegs(&saved)
	th.ptrace(unix.PTRACE_INTERRUPT, 0) // That stop may also have been a group-stop, which must be reported again.
	if n := result(&r); n < 0 {
		return 0, unix.Errno(-n)
	}
	return r.Word[c.result], nil
}

// findSyscallInsn returns the address of a system call instruction that a stopped thread can use, or 0.
func (th *thread) findSyscallInsn() uint64 {
	var r step.Regs
	th.getRegs(&r)
	s, c := th.space, abiOf(&r)
	if there := make([]byte, c.insnSize); s.mem != nil && (!th.Load(s.syscallInsn, there) || !c.isSyscallInsn(there)) {
		s.syscallInsn = th.searchSyscallInsn(c)
	}
	return s.syscallInsn
}

// searchSyscallInsn searches the mapped code for one. It begins with the highest mapping, which is the loader's or a
// library's.
func (th *thread) searchSyscallInsn(c *abi) uint64 {
	chunk, alignment := make([]byte, 64<<10), len(c.insnSet.Trap())
	for i := len(th.space.regions) - 1; i >= 0; i-- {
		r := th.space.regions[i]
		for at := uint64(r.Start); r.Executable && r.isFile() && at < uint64(r.End); at += uint64(len(chunk)) {
			n := th.read(at, chunk[:min(uint64(len(chunk)), uint64(r.End)-at)])
			for offset := 0; offset < n; offset += alignment {
				if c.isSyscallInsn(chunk[offset:n]) {
					return at + uint64(offset)
				}
			}
		}
	}
	return 0
}

// redZone is the most that any ABI lets a program use below its stack pointer.
const redZone = 128
