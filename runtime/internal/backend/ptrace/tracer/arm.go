package tracer

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// This file follows arch/arm64/kernel/ptrace.c and signal.c. For a 32-bit thread, the kernel gives the register sets of
// 32-bit ARM even to a 64-bit tracer.

// The register sets, as <linux/elf.h> numbers them.
const (
	generalSet = 1     // NT_PRSTATUS
	vectorSet  = 2     // NT_PRFPREG
	vfpSet     = 0x400 // NT_ARM_VFP
	callSet    = 0x404 // NT_ARM_SYSTEM_CALL
	sveSet     = 0x405 // NT_ARM_SVE
)

var (
	abiARM64 = abi{
		arch: unix.AUDIT_ARCH_AARCH64, wordSize: 8, insnSuffix: "\x01\x00\x00\xd4", insnSize: 4, insnSet: step.ARM64,
		number: 8, running: 8, result: 0, link: 30, args: [6]int{0, 1, 2, 3, 4, 5},
	}.numbered(2)
	// The kernel ignores the operand of svc, so even code with no Thumb in it has two bytes that will do.
	abiARM = abi{
		arch: unix.AUDIT_ARCH_ARM, wordSize: 4, insnSuffix: "\xdf", insnSize: 2, insnSet: step.Thumb,
		number: 7, running: 7, result: 0, link: 14, args: [6]int{0, 1, 2, 3, 4, 5},
	}.numbered(3)
)

func armKernel() *kernel {
	const byBreakpoint = 1 // TRAP_BRKPT
	return &kernel{
		sets: []step.Set{step.ARM64, step.ARM, step.Thumb}, trapCode: byBreakpoint, reach: 1<<27 - scratchPadSize, anywhere: true,
		getRegs: getARMRegs, setRegs: setARMRegs, float: armFloat,
		// The number is always set, since the kernel gives restart_syscall to a thread that was due to restart a call here.
		setCallNumber: func(th *thread, number uint64) {
			n := int32(number)
			ptraceRegset(th, unix.PTRACE_SETREGSET, callSet, &n)
		},
		adoptCall: adoptARMCall, rewindsEarly: true,
		hasShadowStack: func(th *thread) bool {
			var features uint64 // features_enabled, in struct user_gcs
			ptraceRegset(th, unix.PTRACE_GETREGSET, unix.NT_ARM_GCS, &features)
			return features&1 != 0
		},
	}
}

// armRegs32 holds r0 to r15, and the CPSR.
type armRegs32 [17]uint32

func getARMRegs(th *thread, r *step.Regs) bool {
	size := ptraceRegset(th, unix.PTRACE_GETREGSET, generalSet, &r.Word)
	r.Set = step.ARM64
	if size == 0 || size == int(unsafe.Sizeof(r.Word)) {
		return size > 0
	}
	narrow := *(*armRegs32)(unsafe.Pointer(&r.Word))
	for i, value := range narrow[:15] {
		r.Word[i] = uint64(value)
	}
	r.Word[step.ARMPC], r.Word[step.State] = uint64(narrow[15]), uint64(narrow[16])
	r.Set = step.ARM
	if narrow[16]&step.ThumbBit != 0 {
		r.Set = step.Thumb
	}
	return true
}

func setARMRegs(th *thread, r *step.Regs) bool {
	if r.Set == step.ARM64 {
		return ptraceRegset(th, unix.PTRACE_SETREGSET, generalSet, &r.Word) > 0
	}
	narrow := armRegs32{15: uint32(r.PC()), 16: uint32(r.Word[step.State])}
	for i := range narrow[:15] {
		narrow[i] = uint32(r.Word[i])
	}
	return ptraceRegset(th, unix.PTRACE_SETREGSET, generalSet, &narrow) > 0
}

// vectors reads or writes the vector registers, which lie at the start of their set.
func (m *machine) vectors(op int) bool {
	if m.regs.Set == step.ARM64 {
		return ptraceRegset(m.thread, op, vectorSet, &m.floats) > 0
	}
	return ptraceRegset(m.thread, op, vfpSet, &m.floats) > 0
}

func armFloat(m *machine, r arch.Reg) (uint64, plan.Fault) {
	const v0, s0, d0, count = 64, 64, 256, 32
	var at arch.Reg
	switch long := m.regs.Set == step.ARM64; {
	case long && r-v0 < count:
		at = 16 * (r - v0)
	case !long && r-s0 < count:
		at = 4 * (r - s0)
	case !long && r-d0 < count:
		at = 8 * (r - d0)
	default:
		return 0, plan.Unsupported
	}
	m.haveFloats = m.haveFloats || m.vectors(unix.PTRACE_GETREGSET)
	if !m.haveFloats {
		return 0, plan.Unreadable
	}
	return binary.LittleEndian.Uint64(m.floats[at:]), plan.OK
}

// SetVectors implements step.Machine. It declines while SVE is in use, since the kernel would clear the upper parts of
// all those registers.
func (m *machine) SetVectors(offset int, p []byte) bool {
	const flags, inUse = 6, 1 // in struct user_sve_header; SVE_PT_REGS_SVE
	var header [8]uint16
	ptraceRegset(m.thread, unix.PTRACE_GETREGSET, sveSet, &header)
	if header[flags]&inUse != 0 || !m.vectors(unix.PTRACE_GETREGSET) {
		return false
	}
	copy(m.floats[offset:], p)
	return m.vectors(unix.PTRACE_SETREGSET)
}

// adoptARMCall relies on what peekCall saw. By the time of a stop for a signal, an arm64 kernel has forgotten the call,
// and the result has replaced its first argument. So a call that has failed with EINTR is rewound here, and not by the
// kernel.
func adoptARMCall(th *thread, signal unix.Signal) {
	var r step.Regs
	c := &th.call
	if c.next == 0 || !th.getRegs(&r) || r.SP() != c.sp || callOf(&r) != c.number {
		return
	}
	svc, handled := c.next-uint64(len(r.Set.Trap())), signal != 0 && procfs.HasSignal(th.tid, "SigCgt", signal)
	if c.abi != nil { // This is not its first stop.
		if c.gotEINTR && r.PC() == svc && handled {
			th.setResult(errnoResult(unix.EINTR))
		}
		return
	}
	th.adoptCall(&r, c.number, c.args, c.next)
	switch value := result(&r); {
	case r.PC() == svc:
		c.restarting = true
		return
	case r.PC() != c.next || handled:
		return
	case value == errnoResult(unix.EINTR) && c.name != sysClose:
		c.gotEINTR = true
	case value > 0 && th.continuesTransfer(uint64(value), true), value >= 0 && th.continuesUringWait(uint64(value), true):
		c.done = uint64(value)
	default:
		return
	}
	r.Word[0], c.restarting = c.args[0], true
	r.SetPC(svc)
	th.setRegs(&r)
}
