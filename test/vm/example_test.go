//go:build vm

package vm

import (
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// firstExample leaves the choice of a back end to probescript: this kernel accepts a uprobe on a 32-bit program, and
// never fires it.
func firstExample(t *testing.T, b *batch) {
	for name, compiler := range compilers {
		t.Run("example/"+name, func(t *testing.T) {
			dir := t.TempDir()
			fixture.Sh(t, "../../examples", "cp trace.lua '"+dir+"'; "+compiler+" -g -o '"+dir+"/tst' tst.c")
			prints(t, b.run(t, guest.Job{Script: b.ship(dir) + "probescript trace.lua -- ./tst 2 3 4"})[0], "4\n")
		})
	}
}
