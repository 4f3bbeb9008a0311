package plan

import (
	"fmt"

	"probescript/internal/addr"
)

// InKernel places a point in the running kernel: at a tracepoint, or else at an instruction of vmlinux or of a module.
//
// Such a point's Path and Offset mean nothing. Its plan reads the kernel's memory at an address for which
// [IsKernelAddress] holds, and the running process's at any other. No page is faulted in.
type InKernel struct {
	// Tracepoint is one as in "sched:sched_switch". Its plan has no Reg, and may have [Payload].
	Tracepoint string
	// Module is empty for vmlinux. No other symbol there has the name Symbol, which need not be the probed function's:
	// the instruction lies InSymbol bytes after it, in the same section.
	Module, Symbol string
	InSymbol       addr.InSymbol
}

// String spells the place as tracefs takes it, as in "nf_nat:nf_in_range+83".
func (k InKernel) String() string {
	switch {
	case k.Tracepoint != "":
		return k.Tracepoint
	case k.Module != "":
		return fmt.Sprintf("%s:%s+%d", k.Module, k.Symbol, uint64(k.InSymbol))
	}
	return fmt.Sprintf("%s+%d", k.Symbol, uint64(k.InSymbol))
}

// IsKernelAddress tells the halves of the address space apart, by the highest bit that no pointer tag uses.
func IsKernelAddress(at uint64) bool { return at&(1<<KernelBit) != 0 }

// KernelBit is the bit that IsKernelAddress tests.
const KernelBit = 55

// Payload is the address of a tracepoint's record, which is laid out as its format file says. The first 8 bytes, the
// common fields, may hold anything. The address itself means nothing to a user.
type Payload struct{}

func (Payload) expr() {}
