//go:build vm

package vm

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// unwindingInKernel compares the stacks that BPF unwinds with those from a copy.
func unwindingInKernel(t *testing.T, b *batch) {
	t.Run("unwind", func(t *testing.T) {
		dir, arch := t.TempDir(), "GOARCH="+b.Kernel.Arch()
		fixture.Must(t, os.CopyFS(dir, os.DirFS("../../runtime/testdata/unwind")))
		fixture.Sh(t, dir, fmt.Sprintf("%s CC=%s CXX=%s++ sh build.sh", arch, b.compiler(), strings.TrimSuffix(b.compiler(), "cc")))
		fixture.Sh(t, "../../runtime", arch+" CGO_ENABLED=0 go test -c -o '"+dir+"/runtime.test'")
		trials := []string{"c..", "go", "odd"}
		if full {
			trials = append(trials, "remapping", "instructions", "running")
		}
		script := fmt.Sprintf(`./runtime.test -test.v -test.run '^TestTheKernelUnwindsAsFromACopy$/^(%s)$' -unwind.built "$PWD"`, strings.Join(trials, "|"))
		got := b.run(t, guest.Job{Script: b.ship(dir) + script, Limit: 10 * time.Minute})[0]
		t.Log(got.Stdout, got.Stderr)
		if passed := strings.Count(got.Stdout, "--- PASS"); got.Status != 0 || passed != 1+len(trials) {
			t.Errorf("status %d, and %d tests passed", got.Status, passed)
		}
	})
}
