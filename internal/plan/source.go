package plan

import (
	"fmt"

	"probescript/internal/addr"
)

// Source is what makes a point fire: a [*UserCode], a [KernelCode] or a [Tracepoint]. Each back end says which of them it
// can attach to, and is given no others. A source must be comparable, since points are grouped by it.
type Source interface {
	// String names it in a message.
	String() string
	// InKernel reports whether the plan runs in the kernel's context. It then reads the kernel's memory at an address for
	// which [IsKernelAddress] holds, and the running process's at any other, and no page is faulted in.
	InKernel() bool
}

// UserCode is an instruction of a program or a library. The points that share one must not change it.
type UserCode struct {
	File   File
	Offset addr.Offset
	// Thumb says that the code there, in a file for arch.ARM, is of that instruction set.
	Thumb     bool
	Semaphore Semaphore
	// SelfCheck is set if the program may verify the code that holds the instruction.
	SelfCheck *SelfCheck

	// The rest is what matters to a uprobe.

	// Emulated says that the kernel emulates the instruction, and so need not single-step it.
	Emulated bool
	// AtCall says that the instruction is a call.
	AtCall bool
	// RisksRedZone says that the instruction is a 5-byte nop, at which some kernels would overwrite data below the stack pointer.
	RisksRedZone bool
	// Cheaper, unless it is nil, is another instruction for the point, at which a uprobe costs less.
	Cheaper *Move
	// Unmoved, unless it is nil, is the instruction that the point was moved from because it takes no uprobe.
	Unmoved *Move
	// ReadTable is set if the plan has a Stack. It gives the rules for the frames after the Innermost.
	ReadTable TableReader
}

func (u *UserCode) String() string { return fmt.Sprintf("%v at offset %v", u.File, u.Offset) }

// InKernel implements Source.
func (*UserCode) InKernel() bool { return false }

// KernelCode is an instruction of vmlinux or of a module, in the running kernel.
type KernelCode struct {
	// Module is empty for vmlinux. No other symbol there has the name Symbol, which need not be the probed function's:
	// the instruction lies InSymbol bytes after it, in the same section.
	Module, Symbol string
	InSymbol       addr.InSymbol
}

// String spells the instruction as tracefs takes it, as in "nf_nat:nf_in_range+83".
func (k KernelCode) String() string {
	if k.Module != "" {
		return fmt.Sprintf("%s:%s+%d", k.Module, k.Symbol, uint64(k.InSymbol))
	}
	return fmt.Sprintf("%s+%d", k.Symbol, uint64(k.InSymbol))
}

// InKernel implements Source.
func (KernelCode) InKernel() bool { return true }

// Tracepoint is one of the kernel's, as in "sched:sched_switch". Its plan has no [Reg], and may have [Payload].
type Tracepoint string

func (t Tracepoint) String() string { return string(t) }

// InKernel implements Source.
func (Tracepoint) InKernel() bool { return true }

// IsKernelAddress tells the halves of the address space apart, by the highest bit that no pointer tag uses.
func IsKernelAddress(at uint64) bool { return at&(1<<KernelBit) != 0 }

// KernelBit is the bit that IsKernelAddress tests.
const KernelBit = 55
