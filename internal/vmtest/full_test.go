//go:build vm && vmfull

package vmtest

import (
	"testing"

	"probescript/internal/guest"
)

func init() { full = true }

// TestAMD64New runs on a kernel that has uprobe_multi, and compressed modules.
func TestAMD64New(t *testing.T) {
	inGuest(t, guest.AMD64New, func(b *batch) {
		entryCases(t, b)
		kprobesOnAnyCPU(t, b)
		withoutDWARF(t, b)
		handlersInKernel(t, b)
	})
}
