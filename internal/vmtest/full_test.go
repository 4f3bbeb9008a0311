//go:build vm && vmfull

package vmtest

import (
	"testing"

	"probescript/internal/guest"
)

func init() { everyBackend = true }

// TestCasesAMD64New runs on a kernel that has uprobe_multi.
func TestCasesAMD64New(t *testing.T) { entryCases(t, guest.AMD64New) }
