package tracer

import (
	"encoding/binary"
	"math"

	"golang.org/x/sys/unix"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/runtime/internal/ptrace/step"
)

// The requests that only x86 has.
const (
	getRegs   = 12
	setRegs   = 13
	getFPRegs = 14
)

var (
	abiAMD64 = abi{
		gate: "\x0f\x05", gateSize: 2, gateSet: step.AMD64,
		number: step.AX, running: step.Call, result: step.AX, args: [6]int{step.DI, step.SI, step.DX, step.R10, step.R8, step.R9},
		mmap: 9, munmap: 11, mprotect: 10, vfork: 58, clone: 56, clone3: 435, sigaction: 13, shut: 3, madvise: 28,
	}
	abiI386 = abi{
		gate: "\xcd\x80", gateSize: 2, gateSet: step.I386,
		number: step.AX, running: step.Call, result: step.AX, args: [6]int{step.BX, step.CX, step.DX, step.SI, step.DI, step.BP},
		mmap: 192, munmap: 91, mprotect: 125, vfork: 190, clone: 120, clone3: 435, sigaction: 174, shut: 6, madvise: 219,
	}
)

func x86Kernel() *kernel {
	const byKernel = 0x80 // SI_KERNEL
	return &kernel{
		sets: []step.Set{step.AMD64, step.I386}, trapCode: byKernel, pastTrap: 1, reach: 1 << 29,
		getRegs:   getX86Regs,
		setRegs:   func(th *thread, r *step.Regs) bool { return transfer(th, setRegs, &r.Word) },
		float:     x86Float,
		atStart:   func(r *step.Regs) bool { return result(r) == -int64(unix.ENOSYS) },
		forceCall: func(*thread, uint64) {},

		hideInterruption: hideX86Interruption,
	}
}

func getX86Regs(th *thread, r *step.Regs) bool {
	const user32 = 0x23 // Linux's __USER32_CS
	ok := transfer(th, getRegs, &r.Word)
	if r.Set = step.AMD64; r.Word[step.CS] == user32 {
		r.Set = step.I386
	}
	return ok
}

// x86Float reads the area that FXSAVE writes (Intel SDM, volume 1, 10.5.1).
func x86Float(m *machine, r cpu.Reg) (uint64, plan.Fault) {
	const st0At, xmmAt = 32, 160
	xmm0, count := cpu.Reg(17), cpu.Reg(16)
	if m.regs.Set == step.I386 {
		xmm0, count = 21, 8
	}
	if r-xmm0 >= count && r != cpu.ST0Double && r != cpu.ST0Float {
		return 0, plan.Unsupported
	}
	if m.haveFloats = m.haveFloats || transfer(m.thread, getFPRegs, &m.floats); !m.haveFloats {
		return 0, plan.Unreadable
	}
	le := binary.LittleEndian
	switch st0 := plan.ExtendedFloat(le.Uint64(m.floats[st0At:]), le.Uint16(m.floats[st0At+8:])); r {
	case cpu.ST0Double:
		return math.Float64bits(st0), plan.OK
	case cpu.ST0Float:
		return uint64(math.Float32bits(float32(st0))), plan.OK
	}
	return le.Uint64(m.floats[xmmAt+16*(r-xmm0):]), plan.OK
}

func hideX86Interruption(th *thread, _ unix.Signal) {
	const restartUnlessHandled = 514 // ERESTARTNOHAND
	var r step.Regs
	if th.getRegs(&r) && int32(callOf(&r)) >= 0 && callOf(&r) != abiOf(&r).shut && result(&r) == -int64(unix.EINTR) {
		r.Word[step.AX] = 1<<64 - restartUnlessHandled
		th.setRegs(&r)
	}
}
