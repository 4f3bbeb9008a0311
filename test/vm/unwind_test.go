//go:build vm

package vm

import (
	"os"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// unwindingInKernel compares the stacks that BPF unwinds with those from a copy. A guest has no Python.
func unwindingInKernel(t *testing.T, b *batch) {
	t.Run("unwind", func(t *testing.T) {
		dir, arch := t.TempDir(), "GOARCH="+b.Kernel.Arch()
		fixture.Must(t, os.CopyFS(dir, os.DirFS("../../runtime/testdata/unwind")))
		fixture.Sh(t, dir, arch+" CXX="+strings.TrimSuffix(b.compiler(), "cc")+"++ sh build.sh")
		fixture.Sh(t, "../../runtime", arch+" CGO_ENABLED=0 go test -c -o '"+dir+"/runtime.test'")
		got := b.run(t, guest.Job{Script: b.ship(dir) + `./runtime.test -test.v -test.run '^TestTheKernelUnwindsAsFromACopy$/^(c..|go)$' -unwind.built "$PWD"`})[0]
		if got.Status != 0 || strings.Count(got.Stdout, "--- PASS") != 3 {
			t.Errorf("status %d\n%s%s", got.Status, got.Stdout, got.Stderr)
		}
	})
}
