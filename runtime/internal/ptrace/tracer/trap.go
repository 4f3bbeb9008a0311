package tracer

import (
	"encoding/binary"
	"strconv"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/ptrace/step"
)

// When a thread that blocks SIGTRAP hits a breakpoint, the kernel unblocks the signal and removes the program's
// handler, and no trace of either is left. That would befall any probe that is reached from the handler itself.
// So a thread that is given a SIGTRAP is watched, at its system calls, for as long as it keeps the signal blocked.

func hasTrap(tid int, field string) bool {
	set, _ := strconv.ParseUint(status(tid, field), 16, 64)
	return set&bit(unix.SIGTRAP) != 0
}

// deliverTrap passes a SIGTRAP on. A thread that is stepped into a handler stops at its first instruction.
func (t *tracer) deliverTrap(th *thread) {
	if th.entering = !t.leaving && hasTrap(th.tid, "SigCgt"); !th.entering {
		t.resume(th, unix.SIGTRAP)
		return
	}
	th.do(unix.PTRACE_SINGLESTEP, unix.SIGTRAP)
}

// watchTrap stops watching a thread that has unblocked SIGTRAP, or is changing its action.
func (th *thread) watchTrap(r *step.Regs) {
	if th.trapHandler == 0 {
		return
	}
	var mask uint64
	transfer(th, unix.PTRACE_GETSIGMASK, &mask)
	c := callsOf(r)
	if mask&bit(unix.SIGTRAP) == 0 || r[step.Call] == c.sigaction && r[c.args[0]] == uint64(unix.SIGTRAP) && r[c.args[1]] != 0 {
		th.trapHandler = 0
	}
}

// repairTrap undoes what a breakpoint has done to a watched thread. The rest of the action is still in the kernel.
func (t *tracer) repairTrap(th *thread, r *step.Regs) {
	const redZone, actionSize, maskSize = 128, 32, 8
	scratch, kept := r[step.SP]-redZone-actionSize, make([]byte, actionSize)
	if th.trapHandler == 0 || !th.Load(scratch, kept) {
		return
	}
	sigaction := func(set, get uint64) bool {
		_, err := t.inject(th, func(c *calls) uint64 { return c.sigaction }, uint64(unix.SIGTRAP), set, get, maskSize)
		return err == nil
	}
	handler := binary.LittleEndian.AppendUint64(nil, th.trapHandler)
	if !r.Long() {
		handler = handler[:4]
	}
	_ = sigaction(0, scratch) && th.Store(scratch, handler) && sigaction(scratch, 0)
	th.Store(scratch, kept)
	var mask uint64
	transfer(th, unix.PTRACE_GETSIGMASK, &mask)
	mask |= bit(unix.SIGTRAP)
	transfer(th, unix.PTRACE_SETSIGMASK, &mask)
}
