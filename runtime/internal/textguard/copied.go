package textguard

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/codecopy"
	"probescript/runtime/internal/procfs"
)

// A program that copies a function to another address copies its breakpoints, and no change of a mapping need show that. A thread that
// runs one waits while the guard compares the code around the trap with that around each breakpoint.

// probedCode is the files as one range of bytes. A position has the index of a file above offsetBits.
type probedCode []*file

const offsetBits = 48

func (c probedCode) split(position uint64) (*file, addr.Offset) {
	return c[position>>offsetBits], addr.Offset(position & (1<<offsetBits - 1))
}

func (c probedCode) ReadAt(data []byte, position int64) (int, error) {
	if position>>offsetBits >= int64(len(c)) {
		return 0, io.EOF
	}
	f, offset := c.split(uint64(position))
	return f.content.ReadAt(data, int64(offset))
}

// copySearch returns a search for the breakpoints of all the files. The lock is held while it is used.
func (g *Guard) copySearch() *codecopy.Search {
	if g.search == nil {
		breakpoints := map[uint64]codecopy.Breakpoint{}
		for i, f := range g.files {
			for _, b := range f.breakpoints {
				code := make([]byte, codecopy.CodeSize)
				n, _ := f.content.ReadAt(code, int64(b.Offset)) // as much as there is
				breakpoints[uint64(i)<<offsetBits|uint64(b.Offset)] = codecopy.Breakpoint{Trap: string(f.trap), Code: string(code[:n])}
			}
		}
		g.search = codecopy.NewSearch(probedCode(g.files), breakpoints)
	}
	return g.search
}

// rescue answers a thread that has trapped, and reports whether the trap has gone.
func (g *Guard) rescue(r compile.Remap) (gone bool) {
	_ = g.mend(int(r.PID), func(m memory) error { // or else it gets its SIGTRAP
		err := g.rescueTrap(m, r.Start)
		gone = len(g.files) > 0 && !m.holds(r.Start, g.files[0].trap)
		return err
	})
	if gone {
		withdrawSIGTRAP(int(r.PID), r.Start)
	}
	return gone
}

// rescueTrap takes the breakpoints out of the copy in which a thread has trapped, if it is one. The lock is held.
//
// It takes all at once. If the process has no uprobe left, the kernel notices that now, and sends SIGTRAP for the next without a look.
func (g *Guard) rescueTrap(m memory, at addr.Runtime) (err error) {
	regions, _ := procfs.AllMaps(m.pid)
	i := slices.IndexFunc(regions, func(r procfs.Region) bool { return r.Contains(at) })
	if i < 0 || len(g.files) == 0 || g.mayBeDebuggers(m.pid, regions, at) || !slices.ContainsFunc(regions, g.isProbed) && !g.config.IsTraced(m.pid) {
		return nil
	}
	known := codecopy.Fatal
	if procfs.HasSignal(m.pid, "SigCgt", unix.SIGTRAP) || procfs.HasSignal(m.pid, "SigIgn", unix.SIGTRAP) || isDebugged(m.pid) {
		known = codecopy.Run
	}
	region, search := regions[i], g.copySearch()
	for _, position := range search.OriginalsOf(m, uint64(at), known) {
		f, offset := probedCode(g.files).split(position)
		var copied []*breakpoint
		from := offset - min(offset, addr.Offset(at-region.Start))
		for _, b := range f.between(from, addr.Runtime(offset-from)+region.End-at) {
			distance := uint64(b.Offset - offset)
			if search.IsCopy(m, uint64(at)+distance, position+distance, codecopy.Fatal) { // its place is evidence too
				_, failure := m.lift(f, b, at+addr.Runtime(distance))
				copied, err = append(copied, b), errors.Join(err, failure)
			}
		}
		if g.config.IsTraced(m.pid) {
			g.giveBound(copied, atLeast("a process runs a copy of the code, where the kernel's probes do not follow"))
		}
	}
	return err
}

func isDebugged(pid int) bool { return procfs.Status(pid, "TracerPid") != "0" }

// mayBeDebuggers reports whether a trap lies where a debugger would put its own: in code that was moved out of a probed file, and has kept
// its addresses. The guard mends such code as it is moved.
func (g *Guard) mayBeDebuggers(pid int, regions []procfs.Region, at addr.Runtime) bool {
	return slices.ContainsFunc(g.files, func(f *file) bool {
		return slices.ContainsFunc(regions, func(data procfs.Region) bool { // which follows the code by about its offset in the file
			return f.has(data.File.Inode) && !data.Executable && data.Start > at && data.Start-at <= addr.Runtime(data.Offset)
		})
	}) && isDebugged(pid)
}
