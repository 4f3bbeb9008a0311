//go:build vm

package vm

import (
	"fmt"
	"os"
	"path/filepath"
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
			addPython(t, b)
			trials = append(trials, "python", "remapping", "instructions", "running")
		}
		script := fmt.Sprintf(`./runtime.test -test.v -test.run '^TestTheKernelUnwindsAsFromACopy$/^(%s)$' -unwind.built "$PWD"`, strings.Join(trials, "|"))
		got := b.run(t, guest.Job{Script: b.ship(dir) + script, Limit: 10 * time.Minute})[0]
		t.Log(got.Stdout, got.Stderr)
		if passed := strings.Count(got.Stdout, "--- PASS"); got.Status != 0 || passed != 1+len(trials) {
			t.Errorf("status %d, and %d tests passed", got.Status, passed)
		}
	})
}

// addPython gives the guest Debian 12's python3.11.
func addPython(t *testing.T, b *batch) {
	root, from := t.TempDir(), map[string]guest.Kernel{"amd64": guest.AMD64, "arm64": guest.ARM64}[b.Kernel.Arch()]
	for _, name := range []string{"python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib", "zlib1g", "libexpat1"} {
		files, err := from.Package(name)
		fixture.Must(t, err)
		fixture.Sh(t, files, "cp -R . '"+root+"'")
	}
	libraries := "/lib/" + strings.TrimSuffix(b.compiler(), "-gcc")
	b.Files["/bin/python3.11"] = filepath.Join(root, "usr/bin/python3.11")
	for _, path := range []string{"/usr/lib/python3.11", libraries + "/libz.so.1", libraries + "/libexpat.so.1"} {
		b.Files[path] = filepath.Join(root, path)
	}
}
