package placement

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// findConflicts looks for the breakpoints of ptrace at points that are to get uprobes. The kernel would take each such
// trap for its own, and lose its probe when the other tracer puts the instruction back. That is an error if the other
// is a trace like this one. A debugger's user is only warned, since a uprobe looks the same as its breakpoints.
func (p *Policy) findConflicts(points []*Point) (contested []*Point, err error) {
	for _, pid := range p.Traced() {
		thread, _ := strconv.Atoi(procfs.Status(pid, "TracerPid"))
		tracer := procfs.ProcessOf(thread)
		if tracer == 0 || tracer == os.Getpid() {
			continue
		}
		pt := firstPatched(pid, points)
		if pt == nil {
			continue
		}
		if other := p.Drivers.Where(func(d *backend.Driver) bool { return d.IsTracer != nil && d.IsTracer(tracer) }); len(other) > 0 {
			return nil, &Error{pt.ID, fmt.Errorf("another probescript has a breakpoint of %v at %v in process %d, and a uprobe "+
				"there would take its hits; end that trace, or run both with %v",
				other, pt.Address, pid, p.Drivers.Where(func(d *backend.Driver) bool { return d.Uprobes }))}
		}
		contested = append(contested, pt)
		p.Warn(fmt.Sprintf("process %d has a breakpoint where %s goes; if that belongs to its tracer, process %d, each will miss hits",
			pid, pt.Name, tracer))
	}
	return contested, nil
}

// firstPatched returns a point whose instruction in a process is not the one in its file, or nil.
func firstPatched(pid int, points []*Point) *Point {
	regions, _ := procfs.Maps(pid)
	memory := plan.File{Path: procfs.Dir(pid) + "/mem"}
	for _, pt := range points {
		code := pt.UserCode()
		if code == nil {
			continue
		}
		inode, err := code.File.Inode()
		if err != nil {
			continue
		}
		for _, r := range regions {
			at := r.Start + addr.Runtime(code.Offset-r.Offset)
			if !r.Executable || r.File.Inode != inode.Number || !r.Contains(at) {
				continue
			}
			size := 1 // of x86's int3
			if pt.CPU == arch.ARM64 {
				size = 4
			}
			loaded, original := memory.Bytes(int64(at), size), code.File.Bytes(int64(code.Offset), size)
			if loaded != nil && original != nil && !bytes.Equal(loaded, original) {
				return pt
			}
		}
	}
	return nil
}
