package tracer

import (
	"encoding/binary"
	"math"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend/ptrace/step"
)

// The requests that only x86 has.
const (
	getRegs    = 12
	setRegs    = 13
	getFPRegs  = 14
	getFPXRegs = 18
)

var (
	abiAMD64 = abi{
		arch: unix.AUDIT_ARCH_X86_64, wordSize: 8, insnSuffix: "\x0f\x05", insnSize: 2, insnSet: step.AMD64,
		number: step.AX, running: step.Call, result: step.AX, args: [6]int{step.DI, step.SI, step.DX, step.R10, step.R8, step.R9},
	}.numbered(0)
	abiI386 = abi{
		arch: unix.AUDIT_ARCH_I386, wordSize: 4, insnSuffix: "\xcd\x80", insnSize: 2, insnSet: step.I386,
		number: step.AX, running: step.Call, result: step.AX, args: [6]int{step.BX, step.CX, step.DX, step.SI, step.DI, step.BP},
	}.numbered(1)
)

func x86Kernel() *kernel {
	const byKernel = 0x80 // SI_KERNEL
	return &kernel{
		sets: []step.Set{step.AMD64, step.I386}, trapCode: byKernel, pcAfterTrap: 1, reach: 1 << 29,
		getRegs:       getX86Regs,
		setRegs:       func(th *thread, r *step.Regs) bool { return ptraceValue(th, setRegs, &r.Word) },
		float:         x86Float,
		setCallNumber: forceX86Call, adoptCall: adoptX86Call,
		hasShadowStack: func(th *thread) bool {
			return ptraceRegset(th, unix.PTRACE_GETREGSET, unix.NT_X86_SHSTK, new(uint64)) > 0
		},
	}
}

func getX86Regs(th *thread, r *step.Regs) bool {
	const user32 = 0x23 // Linux's __USER32_CS
	ok := ptraceValue(th, getRegs, &r.Word)
	r.Set = step.AMD64
	if r.Word[step.CS] == user32 {
		r.Set = step.I386
	}
	return ok
}

// x86Float reads the area that FXSAVE writes (Intel SDM, volume 1, 10.5.1).
func x86Float(m *machine, r arch.Reg) (uint64, plan.Fault) {
	const st0At, xmmAt = 32, 160
	xmm0, count := arch.Reg(17), arch.Reg(16)
	if m.regs.Set == step.I386 {
		xmm0, count = 21, 8
	}
	if r-xmm0 >= count && r != arch.ST0Double && r != arch.ST0Float {
		return 0, plan.Unsupported
	}
	m.haveFloats = m.haveFloats || ptraceValue(m.thread, getFPRegs, &m.floats)
	if !m.haveFloats {
		return 0, plan.Unreadable
	}
	le := binary.LittleEndian
	switch st0 := plan.ExtendedFloat(le.Uint64(m.floats[st0At:]), le.Uint16(m.floats[st0At+8:])); r {
	case arch.ST0Double:
		return math.Float64bits(st0), plan.OK
	case arch.ST0Float:
		return uint64(math.Float32bits(float32(st0))), plan.OK
	}
	return le.Uint64(m.floats[xmmAt+16*(r-xmm0):]), plan.OK
}

func forceX86Call(th *thread, number uint64) {
	var r step.Regs
	if th.getRegs(&r) && callOf(&r) != number {
		r.Word[step.Call] = number
		th.setRegs(&r)
	}
}

func adoptX86Call(th *thread, _ unix.Signal) {
	var r step.Regs
	th.callKnown = true
	if !th.getRegs(&r) || int32(callOf(&r)) < 0 {
		return
	}
	var args [6]uint64
	for i, place := range abiOf(&r).args {
		args[i] = r.Word[place]
	}
	th.adoptCall(&r, callOf(&r), args, r.PC())
	th.hideInterruption(result(&r), true)
}
