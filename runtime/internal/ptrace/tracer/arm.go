package tracer

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/runtime/internal/ptrace/step"
)

// The facts here are from arch/arm64/kernel/{ptrace,signal}.c. A 64-bit tracer gets the register sets of ARM from a
// 32-bit thread.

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
		gate: "\x01\x00\x00\xd4", gateSize: 4, gateSet: step.ARM64,
		number: 8, running: 8, result: 0, link: 30, args: [6]int{0, 1, 2, 3, 4, 5},
		mmap: 222, munmap: 215, mprotect: 226, vfork: math.MaxUint64, clone: 220, clone3: 435, sigaction: 134, shut: 57, madvise: 233,
	}
	// The kernel ignores the operand of svc, so even code with no Thumb in it has two bytes that will do.
	abiARM = abi{
		gate: "\xdf", gateSize: 2, gateSet: step.Thumb,
		number: 7, running: 7, result: 0, link: 14, args: [6]int{0, 1, 2, 3, 4, 5},
		mmap: 192, munmap: 91, mprotect: 125, vfork: 190, clone: 120, clone3: 435, sigaction: 174, shut: 6, madvise: 220,
	}
)

func armKernel() *kernel {
	const byBreakpoint = 1 // TRAP_BRKPT
	return &kernel{
		sets: []step.Set{step.ARM64, step.ARM, step.Thumb}, trapCode: byBreakpoint, reach: 1<<27 - areaSize, anywhere: true,
		getRegs: getARMRegs, setRegs: setARMRegs, float: armFloat, atStart: atARMStart,
		// A thread that was to restart a call at the same instruction has been given the number of restart_syscall.
		forceCall: func(th *thread, number uint64) {
			n := int32(number)
			transferSet(th, unix.PTRACE_SETREGSET, callSet, &n)
		},
		hideInterruption: hideARMInterruption, forgets: true,
	}
}

// transferSet reads or writes the beginning of a register set, and returns how many bytes, or 0.
func transferSet[T any](th *thread, op int, set uintptr, value *T) int {
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(value))}
	vector.SetLen(int(unsafe.Sizeof(*value)))
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(th.tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0); errno != 0 {
		return 0
	}
	return int(vector.Len)
}

// narrowRegs are r0 to r15, and the CPSR.
type narrowRegs [17]uint32

func getARMRegs(th *thread, r *step.Regs) bool {
	size := transferSet(th, unix.PTRACE_GETREGSET, generalSet, &r.Word)
	if r.Set = step.ARM64; size == 0 || size == int(unsafe.Sizeof(r.Word)) {
		return size > 0
	}
	narrow := *(*narrowRegs)(unsafe.Pointer(&r.Word))
	for i, value := range narrow[:15] {
		r.Word[i] = uint64(value)
	}
	r.Word[step.ARMPC], r.Word[step.State] = uint64(narrow[15]), uint64(narrow[16])
	if r.Set = step.ARM; narrow[16]&step.ThumbBit != 0 {
		r.Set = step.Thumb
	}
	return true
}

func setARMRegs(th *thread, r *step.Regs) bool {
	if r.Set == step.ARM64 {
		return transferSet(th, unix.PTRACE_SETREGSET, generalSet, &r.Word) > 0
	}
	narrow := narrowRegs{15: uint32(r.PC()), 16: uint32(r.Word[step.State])}
	for i := range narrow[:15] {
		narrow[i] = uint32(r.Word[i])
	}
	return transferSet(th, unix.PTRACE_SETREGSET, generalSet, &narrow) > 0
}

// atARMStart reads the register that the kernel borrows, for the length of such a stop, to say which one it is. So
// registers are saved and put back only at other stops.
func atARMStart(r *step.Regs) bool {
	if r.Set == step.ARM64 {
		return r.Word[7] == 0
	}
	return r.Word[12] == 0
}

// vectors reads or writes the vector registers, which lie at the start of their set.
func (m *machine) vectors(op int) bool {
	if m.regs.Set == step.ARM64 {
		return transferSet(m.thread, op, vectorSet, &m.floats) > 0
	}
	return transferSet(m.thread, op, vfpSet, &m.floats) > 0
}

func armFloat(m *machine, r cpu.Reg) (uint64, plan.Fault) {
	const v0, s0, d0, count = 64, 64, 256, 32
	var at cpu.Reg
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
	if m.haveFloats = m.haveFloats || m.vectors(unix.PTRACE_GETREGSET); !m.haveFloats {
		return 0, plan.Unreadable
	}
	return binary.LittleEndian.Uint64(m.floats[at:]), plan.OK
}

// SetVectors implements step.Machine. It declines while SVE is in use, since the kernel would clear the upper parts of
// all those registers.
func (m *machine) SetVectors(offset int, p []byte) bool {
	const flags, inUse = 6, 1 // in struct user_sve_header; SVE_PT_REGS_SVE
	var header [8]uint16
	if transferSet(m.thread, unix.PTRACE_GETREGSET, sveSet, &header); header[flags]&inUse != 0 || !m.vectors(unix.PTRACE_GETREGSET) {
		return false
	}
	copy(m.floats[offset:], p)
	return m.vectors(unix.PTRACE_SETREGSET)
}

// waiting is a system call that a thread was seen in. By the stop for a signal, an arm64 kernel has forgotten the call,
// and its result has replaced its first argument.
type waiting struct {
	// next is the address after its instruction, or 0 if there is no call.
	next, sp, number, first uint64
	// rewound says that the thread has been set to make it again.
	rewound bool
}

func waitingIn(r *step.Regs) waiting {
	return waiting{next: r.PC(), sp: r.SP(), number: callOf(r), first: argument(r, 0)}
}

// interrupt stops a thread that may be in a system call (proc_pid_syscall(5)).
func (th *thread) interrupt() {
	if host.forgets {
		var w waiting
		var other uint64
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", th.tid))
		if _, err := fmt.Sscan(string(text), &w.number, &w.first, &other, &other, &other, &other, &other, &w.sp, &w.next); err == nil {
			th.waiting = w
		}
	}
	th.do(unix.PTRACE_INTERRUPT, 0)
}

func hideARMInterruption(th *thread, signal unix.Signal) {
	var r step.Regs
	w := th.waiting
	if th.waiting = (waiting{}); w.next == 0 || !th.getRegs(&r) || r.SP() != w.sp || callOf(&r) != w.number || w.number == abiOf(&r).shut {
		return
	}
	svc, handled := w.next-uint64(len(r.Set.Trap())), signal != 0 && hasSignal(th.tid, "SigCgt", signal)
	switch {
	case w.rewound && r.PC() == svc && handled:
		r.Word[0] = math.MaxUint64 - uint64(unix.EINTR) + 1
		r.SetPC(w.next)
	case w.rewound && r.PC() == svc:
		th.waiting = w
	case !w.rewound && r.PC() == w.next && result(&r) == -int64(unix.EINTR) && !handled:
		r.Word[0], w.rewound = w.first, true
		r.SetPC(svc)
		th.waiting = w
	}
	th.setRegs(&r)
}
