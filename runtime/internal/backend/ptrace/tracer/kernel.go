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

// kernel is what differs between the kernels of two CPUs: x86.go and arm.go each have one.
type kernel struct {
	// sets are the instruction sets that its programs use: the 64-bit one first.
	sets []step.Set
	// trapCode is the si_code of the SIGTRAP of a breakpoint, and pastTrap how far the pc is then past that.
	trapCode int32
	pastTrap uint64
	// reach is how far from its instruction a detour may lie. If anywhere is set, it is only slower further away.
	reach    uint64
	anywhere bool

	getRegs, setRegs func(*thread, *step.Regs) bool
	// float reads a register that is not among the Regs.
	float func(*machine, arch.Reg) (uint64, plan.Fault)
	// forceCall makes the system call that a thread is starting the one with this number.
	forceCall func(th *thread, number uint64)
	// adoptCall hides the interruption of the call that a thread was in when it was seized. The thread is about to take
	// the signal, or if that is 0 has been interrupted.
	adoptCall func(*thread, unix.Signal)
	// forgets says that the kernel has forgotten a call by the time that it stops for a signal.
	forgets bool
	// hasShadowStack reports whether the CPU checks a thread's returns against a second stack.
	hasShadowStack func(*thread) bool
}

// host is nil on any other CPU.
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

// transferSet reads or writes the beginning of a register set, and returns how many bytes, or 0.
func transferSet[T any](th *thread, op int, set uintptr, value *T) int {
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(value))}
	vector.SetLen(int(unsafe.Sizeof(*value)))
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(th.tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0); errno != 0 {
		return 0
	}
	return int(vector.Len)
}
