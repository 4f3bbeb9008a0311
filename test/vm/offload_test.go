//go:build vm

package vm

import (
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// handlersInKernel has handlers aggregate in BPF, at a uprobe, a kprobe, the return of each, and a tracepoint. Others
// share tables there.
func handlersInKernel(t *testing.T, b *batch) {
	t.Run("offload", func(t *testing.T) {
		dir := t.TempDir()
		fixture.Sh(t, "testdata/offload", "cp trace.lua '"+dir+"'; "+b.compiler()+" -g -O2 -o '"+dir+"/t' t.c")
		got := b.run(t, guest.Job{Script: b.ship(dir) + "probescript --backend bpf --explain trace.lua -- ./t"})[0]
		prints(t, got, "2500\t2550\t-7135\n5050\t55\n33\t34\t33\n")
		if n := strings.Count(got.Stderr, "all of the handler runs in the kernel"); n != 5 {
			t.Errorf("%d handlers ran in the kernel; want 5\n%s", n, got.Stderr)
		}
		says(t, got, 0, got.Stderr, "500 hits, 0 lost, 0 failed reads")
	})
	t.Run("tables", func(t *testing.T) {
		dir := t.TempDir()
		fixture.Sh(t, "testdata/offload", "cp tables.lua '"+dir+"'; "+b.compiler()+" -g -O2 -pthread -o '"+dir+"/t' threads.c")
		got := b.run(t, guest.Job{Script: b.ship(dir) + "probescript --backend bpf --explain tables.lua -- ./t"})[0]
		prints(t, got, "400\t400\t4\tbegin\twork\n")
		if n := strings.Count(got.Stderr, "all of the handler runs in the kernel"); n != 2 || strings.Contains(got.Stderr, "in Lua") {
			t.Errorf("%d handlers ran in the kernel; want 2, to the end\n%s", n, got.Stderr)
		}
	})
}
