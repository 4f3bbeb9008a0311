package runtime

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// hasShadowStacks reports whether a program could have a shadow stack, which many kernels forget when they emulate a
// call or swap a return address.
var hasShadowStacks = sync.OnceValue(func() bool {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return true
	}
	defer file.Close()
	const firstCPU = 4096
	text, _ := io.ReadAll(io.LimitReader(file, firstCPU))
	return slices.ContainsFunc(strings.Fields(string(text)), func(flag string) bool { return flag == "user_shstk" || flag == "gcs" })
})

// spareShadowStacks refuses the points on call instructions if a traced program has a shadow stack, or a command is to get
// one from glibc. It would die at the return. It returns the others.
func (t *Trace) spareShadowStacks(batch []backend.Point) []backend.Point {
	inUse := sync.OnceValue(func() bool {
		return strings.Contains(os.Getenv("GLIBC_TUNABLES"), "SHSTK") || slices.ContainsFunc(t.tracedPIDs(), func(pid int) bool {
			return strings.Contains(procfs.Status(pid, "x86_Thread_features"), "shstk")
		})
	})
	return slices.DeleteFunc(batch, func(p backend.Point) bool {
		if p.UserCode() == nil || !p.UserCode().AtCall || t.backendName == byPtrace || !hasShadowStacks() || !inUse() {
			return false
		}
		t.refuse(p.ID, fmt.Errorf("a uprobe on the call at %v would leave the program's shadow stack out of step; "+
			"try another line, or --backend ptrace", p.Address))
		return true
	})
}
