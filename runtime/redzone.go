package runtime

import (
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend"
)

// spareRedZones refuses the points that the resolver could not move off a 5-byte nop, if this kernel would overwrite the
// red zone there. It returns the others.
func (t *Trace) spareRedZones(batch []backend.Point) []backend.Point {
	return slices.DeleteFunc(batch, func(p backend.Point) bool {
		if p.UserCode() == nil {
			return false
		}
		isMoved := p.UserCode().Cheaper != nil && p.Address == p.UserCode().Cheaper.Address
		if !p.UserCode().RisksRedZone || isMoved || t.backendName == byPtrace || !callsAtNop5() {
			return false
		}
		t.refuse(p.ID, fmt.Errorf("this kernel would turn a uprobe on the 5-byte nop at %v into a call, which overwrites data "+
			"below the stack pointer; try another line, or --backend ptrace", p.Address))
		return true
	})
}

// callsAtNop5 reports whether the kernel turns a uprobe on a 5-byte nop into a call. Its trampoline makes the system call
// uprobe, which gives any other caller ENXIO. The fix changed that to EPROTO.
var callsAtNop5 = sync.OnceValue(func() bool {
	const sysUprobe = 336 // on x86-64, which alone has such points
	_, _, errno := unix.RawSyscall(sysUprobe, 0, 0, 0)
	return errno == unix.ENXIO
})
