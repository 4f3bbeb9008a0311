package tracer

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend/ptrace/step"
)

// kernel holds what differs between the kernels of two architectures. x86.go and arm.go each have one.
type kernel struct {
	// sets are the instruction sets of its programs, with the 64-bit one first.
	sets []step.Set
	// trapCode is the si_code of a breakpoint's SIGTRAP, and pcAfterTrap is how far past the breakpoint the pc then is.
	trapCode    int32
	pcAfterTrap uint64
	// reach is how far from its instruction a displaced copy may lie. If anywhere is set, a copy that is further away
	// also works, but is slower.
	reach    uint64
	anywhere bool

	getRegs, setRegs func(*thread, *step.Regs) bool
	// float reads a register that is not among the Regs.
	float func(*machine, arch.Reg) (uint64, plan.Fault)
	// setCallNumber replaces the number of the system call that a thread is entering.
	setCallNumber func(th *thread, number uint64)
	// adoptCall hides the interruption of the call that a thread was in when it was seized. The thread is about to take
	// the signal or, if that is 0, has been interrupted.
	adoptCall func(*thread, unix.Signal)
	// rewindsEarly is set if the kernel rewinds an interrupted call, and forgets it, before the thread stops for a
	// signal.
	rewindsEarly bool
	// hasShadowStack reports whether the CPU checks a thread's returns against a second stack.
	hasShadowStack func(*thread) bool
}

// host is the kernel that this process runs on. It is nil on an architecture that is not supported.
var host *kernel

func findHost() *kernel {
	return map[string]*kernel{"amd64": x86Kernel(), "arm64": armKernel()}[runtime.GOARCH]
}

// Runs reports whether a tracer can trace programs of a CPU here.
func Runs(c *arch.CPU) bool {
	return host != nil && slices.ContainsFunc(host.sets, func(s step.Set) bool { return s.CPU() == c })
}

func (th *thread) getRegs(r *step.Regs) bool { return host.getRegs(th, r) }
func (th *thread) setRegs(r *step.Regs) bool { return host.setRegs(th, r) }

// ptraceRegset reads or writes the beginning of a register set. It returns the number of bytes, or 0 if it fails.
func ptraceRegset[T any](th *thread, op int, set uintptr, value *T) int {
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(value))}
	vector.SetLen(int(unsafe.Sizeof(*value)))
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(th.tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0); errno != 0 {
		return 0
	}
	return int(vector.Len)
}
