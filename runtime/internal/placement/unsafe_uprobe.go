package placement

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// refuseUnsafe enters in refused the points at which a uprobe would harm the program on this kernel, and returns the others.
func (p *Policy) refuseUnsafe(points []*Point, refused map[backend.PointID]error) []*Point {
	shadowed := sync.OnceValue(p.usesShadowStacks)
	return slices.DeleteFunc(points, func(pt *Point) bool {
		var harm string
		switch code := pt.UserCode(); {
		case code == nil:
			return false
		case code.RisksRedZone && (code.Cheaper == nil || pt.Address != code.Cheaper.Address) && p.Kernel.CallsAtNop5():
			harm = "this kernel would turn a uprobe on the 5-byte nop at %v into a call, which overwrites data below the stack pointer"
		case code.AtCall && shadowed(): // it would die at the return
			harm = "a uprobe on the call at %v would leave the program's shadow stack out of step"
		default:
			return false
		}
		refused[pt.ID] = fmt.Errorf(harm+"; try another line, or --backend %v", pt.Address, p.Drivers.WithoutUprobes())
		return true
	})
}

// usesShadowStacks reports whether a traced program has a shadow stack, or a command is to get one from glibc.
func (p *Policy) usesShadowStacks() bool {
	hasOne := func(pid int) bool { return strings.Contains(procfs.Status(pid, "x86_Thread_features"), "shstk") }
	return p.Kernel.HasShadowStacks() && (strings.Contains(os.Getenv("GLIBC_TUNABLES"), "SHSTK") || slices.ContainsFunc(p.Traced(), hasOne))
}
