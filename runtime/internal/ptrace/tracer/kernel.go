package tracer

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/runtime/internal/ptrace/step"
)

// kernel is what differs between the kernels of two CPUs: x86.go and arm.go each have one.
type kernel struct {
	// sets are the instruction sets that its programs use.
	sets []step.Set
	// trapCode is the si_code of the SIGTRAP of a breakpoint, and pastTrap how far the pc is then past that.
	trapCode int32
	pastTrap uint64
	// reach is how far from its instruction a detour may lie. If anywhere is set, it is only slower further away.
	reach    uint64
	anywhere bool

	getRegs, setRegs func(*thread, *step.Regs) bool
	// float reads a register that is not among the Regs.
	float func(*machine, cpu.Reg) (uint64, plan.Fault)
	// atStart reports whether a stop at a system call is the one at its start.
	atStart func(*step.Regs) bool
	// forceCall makes the system call that a thread is starting the one with this number.
	forceCall func(th *thread, number uint64)
	// hideInterruption restarts a call such as epoll_wait, which fails with EINTR when a tracer stops its thread or is
	// shown a signal that the program ignores. It still fails if a handler runs. close is not restarted: it has closed.
	// The thread is about to take the signal, or if that is 0 has been interrupted.
	hideInterruption func(*thread, unix.Signal)
	// forgets says that it can do so only for a call that has been noted in thread.waiting.
	forgets bool
}

// host is nil on any other CPU.
var host *kernel

func findHost() *kernel {
	return map[string]*kernel{"amd64": x86Kernel(), "arm64": armKernel()}[runtime.GOARCH]
}

// Runs reports whether a tracer can trace programs of a CPU here.
func Runs(c *cpu.CPU) bool {
	return host != nil && slices.ContainsFunc(host.sets, func(s step.Set) bool { return s.CPU() == c })
}

func (th *thread) getRegs(r *step.Regs) bool { return host.getRegs(th, r) }
func (th *thread) setRegs(r *step.Regs) bool { return host.setRegs(th, r) }

// abi is how the programs of one CPU make calls.
type abi struct {
	// gate ends a system call instruction of the set gateSet, which has gateSize bytes.
	gate     string
	gateSize uint64
	gateSet  step.Set
	// These are places in Regs. A program puts the number of a system call in number, and while the call runs it is
	// in running. link holds the return address of a function, unless it is 0: then the stack does.
	number, running, result, link int
	args                          [6]int
	// The numbers of the system calls that matter here.
	mmap, munmap, mprotect, vfork, clone, clone3, sigaction, shut, madvise uint64
}

var abis = [...]*abi{step.AMD64: &abiAMD64, step.I386: &abiI386, step.ARM64: &abiARM64, step.ARM: &abiARM, step.Thumb: &abiARM}

func abiOf(r *step.Regs) *abi { return abis[r.Set] }

// isGate reports whether code begins with a system call instruction.
func (c *abi) isGate(code []byte) bool {
	return uint64(len(code)) >= c.gateSize && string(code[c.gateSize-uint64(len(c.gate)):c.gateSize]) == c.gate
}

func wordSize(r *step.Regs) int { return r.Set.CPU().WordSize }

// callOf returns the number of the system call that a thread is in.
func callOf(r *step.Regs) uint64 { return r.Word[abiOf(r).running] }

// argument returns one of that call's, until it has returned.
func argument(r *step.Regs, n int) uint64 { return r.Word[abiOf(r).args[n]] }

// result returns what a system call returned, which is minus the errno if it failed.
func result(r *step.Regs) int64 {
	value := r.Word[abiOf(r).result]
	if wordSize(r) == 8 || uint32(value) < 0xfffff000 {
		return int64(value)
	}
	return int64(int32(value))
}
