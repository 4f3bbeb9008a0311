//go:build vm

package vmtest

import (
	"testing"

	"probescript/internal/fixture"
	"probescript/internal/guest"
)

// TestFirstExample leaves the choice of a back end to probescript: this kernel accepts a uprobe on a 32-bit program, and
// never fires it.
func TestFirstExample(t *testing.T) {
	inGuest(t, guest.ARM64, func(b *batch) {
		for name, compiler := range map[string]string{
			"arm64": "aarch64-linux-gnu-gcc",
			"arm":   "arm-linux-gnueabihf-gcc -marm",
			"thumb": "arm-linux-gnueabihf-gcc -mthumb",
		} {
			t.Run(name, func(t *testing.T) {
				dir := t.TempDir()
				fixture.Sh(t, "../../examples", "cp trace.lua '"+dir+"'; "+compiler+" -g -o '"+dir+"/tst' tst.c")
				prints(t, b.run(t, guest.Job{Script: b.ship(dir) + "probescript trace.lua -- ./tst 2 3 4"})[0], "4\n")
			})
		}
	})
}
