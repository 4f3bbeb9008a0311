package runtime

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/procfs"
)

// checkRivals looks for the breakpoints of ptrace at points that are to get uprobes. The kernel would take each such
// trap for its own, and lose its probe when the other tracer puts the instruction back. That is an error if the other
// is a trace like this one. A debugger's user is only warned, since a uprobe looks the same as its breakpoints.
func (t *Trace) checkRivals(points []*point) error {
	if t.backendName == byPtrace {
		return nil
	}
	for _, pid := range t.tracedPIDs() {
		thread, _ := strconv.Atoi(procfs.Status(pid, "TracerPid"))
		rival := procfs.ProcessOf(thread)
		if rival == 0 || rival == os.Getpid() {
			continue
		}
		switch pt := firstPatched(pid, points); {
		case pt == nil:
		case ptrace.IsTracer(rival):
			return &ProbeError{pt.probe, fmt.Errorf("another probescript has a breakpoint of ptrace at %v in process %d, and a uprobe "+
				"there would take its hits; end that trace, or run both with bpf or tracefs", pt.Address, pid)}
		default:
			pt.probe.mayMiss(fmt.Sprintf("%s shares an instruction with a breakpoint that may be a debugger's", pt.probe.Name))
			t.warn(fmt.Sprintf("process %d has a breakpoint where %s goes; if that belongs to its tracer, process %d, each will miss hits",
				pid, pt.probe.Name, rival))
		}
	}
	return nil
}

// firstPatched returns a point whose instruction in a process is not the one in its file, or nil.
func firstPatched(pid int, points []*point) *point {
	regions, _ := procfs.Maps(pid)
	for _, pt := range points {
		var file unix.Stat_t
		if pt.Source.InKernel() || unix.Stat(pt.UserCode().File.Path, &file) != nil {
			continue
		}
		for _, r := range regions {
			at := r.Start + addr.Runtime(pt.UserCode().Offset-r.Offset)
			if !r.Executable || r.File.Inode != file.Ino || !r.Contains(at) {
				continue
			}
			size := 1 // of x86's int3
			if pt.CPU == arch.ARM64 {
				size = 4
			}
			loaded, original := readAt(procfs.Dir(pid)+"/mem", int64(at), size), readAt(pt.UserCode().File.Path, int64(pt.UserCode().Offset), size)
			if loaded != nil && original != nil && !bytes.Equal(loaded, original) {
				return pt
			}
		}
	}
	return nil
}

// readAt returns some bytes of a file, or nil.
func readAt(path string, at int64, size int) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	if _, err := file.ReadAt(data, at); err != nil {
		return nil
	}
	return data
}
