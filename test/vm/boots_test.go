//go:build vm

package vm

import (
	"testing"

	"probescript/test/opcodes"
	"probescript/tools/guest"
)

func TestAMD64(t *testing.T) {
	inGuest(t, guest.AMD64, func(b *batch) {
		guestItself(t, b)
		kernelProbes(t, b)
		kprobesOnAMD64(t, b)
		tracefsOnAMD64(t, b)
		entryCases(t, b)
		leaksInASandbox(t, b)
		eachOpcode(t, b, "amd64", opcodes.AMD64)
		yama(t, b) // It may forbid ptrace for good.
	})
}

func TestARM64(t *testing.T) {
	inGuest(t, guest.ARM64, func(b *batch) {
		firstExample(t, b)
		kernelProbes(t, b)
		ptraceOnARM(t, b)
	})
}

// kernelProbes adds the subtests that are alike on both CPUs.
func kernelProbes(t *testing.T, b *batch) {
	moduleByDWARF(t, b)
	withoutDWARF(t, b)
	kprobesOnAnyCPU(t, b)
	handlersInKernel(t, b)
	unwindingInKernel(t, b)
	tracefsBackEnd(t, b)
	movedCode(t, b)
	copiedCode(t, b)
}
