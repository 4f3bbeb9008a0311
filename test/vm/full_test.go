//go:build vm && vmfull

package vm

import (
	"testing"

	"probescript/test/opcodes"
	"probescript/tools/guest"
)

func init() { full = true }

// TestAMD64New runs on a kernel that has uprobe_multi, and compressed modules.
func TestAMD64New(t *testing.T) {
	inGuest(t, guest.AMD64New, func(b *batch) {
		entryCases(t, b)
		eachOpcode(t, b, "amd64", opcodes.AMD64)
		eachOpcode(t, b, "i386", opcodes.I386)
		kprobesOnAnyCPU(t, b)
		withoutDWARF(t, b)
		handlersInKernel(t, b)
		unwindingInKernel(t, b)
		movedCode(t, b)
		leaksInASandbox(t, b)
	})
}
