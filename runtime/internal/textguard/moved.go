package textguard

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/procfs"
)

// To put its code on huge pages a program copies that, and maps the copy in its place: in one step, or by mapping empty
// memory there and copying it back. A uprobe belongs to the file, so it does not follow.

// maxSearched bounds the bytes of a process that are searched for a copy, and step those that are read at once.
const maxSearched, step = 4 << 30, 1 << 20

// rescueCopy takes the breakpoints out of the copy of some code that a stopped process has just remapped.
func (g *Guard) rescueCopy(m memory, f *file, r compile.Remap) error {
	regions, _ := procfs.AllMaps(m.pid)
	moved := slices.DeleteFunc(slices.Clone(f.between(r.Offset, r.End-r.Start)), func(b *breakpoint) bool {
		at := r.Start + addr.Runtime(b.Offset-r.Offset)
		return slices.ContainsFunc(regions, func(in procfs.Region) bool {
			return in.Contains(at) && f.has(in.File.Inode) && in.OffsetOf(at) == b.Offset
		})
	})
	if len(moved) == 0 {
		return nil
	}
	if g.config.IsTraced(m.pid) {
		g.missMoved(f, moved, m.pid)
	}
	// The copy is known by the trap of the first, which one that was detached may not have.
	if i := slices.IndexFunc(moved, func(b *breakpoint) bool { return b.isLive(g.live) }); i > 0 {
		moved[0], moved[i] = moved[i], moved[0]
	}
	return m.liftCopy(f, r, moved, regions)
}

// liftCopy lifts some breakpoints in the copy of the code that was remapped, which is in its place or is yet to be put there.
func (m memory) liftCopy(f *file, r compile.Remap, moved []*breakpoint, regions []procfs.Region) error {
	c, err := newCopy(f, r, moved[0])
	if err != nil {
		return err
	}
	start, found := r.Start, c.isAt(m, r.Start)
	if !found {
		start, found = c.search(m, regions)
	}
	if !found { // a child may have copied it into a file, as libhugetlbfs does
		for _, file := range unlinkedFiles(m.pid) {
			defer file.Close()
			if !found {
				m = file
				start, found = c.search(m, []procfs.Region{{End: addr.Runtime(file.size), Readable: true}})
			}
		}
	}
	if found && !f.layout.RelocatesText && !isDebugged(m.pid) {
		return m.liftAll(f, r, start)
	}
	for i := 0; found && i < len(moved) && err == nil; i++ {
		_, err = m.lift(f, moved[i], start+addr.Runtime(moved[i].Offset-r.Offset))
	}
	return err
}

// liftAll lifts each trap in a copy that the file lacks. Another trace may have stopped the process too, and would be too late
// for its own once this one has let it go on. A debugger's traps must stay, and so must what only looks like one after a relocation.
func (m memory) liftAll(f *file, r compile.Remap, start addr.Runtime) error {
	original, copied := make([]byte, step), make([]byte, step)
	for from := addr.Runtime(0); from < r.End-r.Start; from += step {
		n, _ := f.content.ReadAt(original[:min(step, r.End-r.Start-from)], int64(r.Offset)+int64(from)) // as much as there is
		n, _ = m.ReadAt(copied[:n], int64(start+from))
		for at, size := 0, len(f.trap); at+size <= n; at += size {
			if copied[at] != f.trap[0] || !bytes.HasPrefix(copied[at:], f.trap) || bytes.HasPrefix(original[at:], f.trap) {
				continue
			}
			if err := m.write(start+from+addr.Runtime(at), original[at:at+size]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Guard) missMoved(f *file, moved []*breakpoint, pid int) {
	const why = "a process has moved the code out of its file, where the kernel's probes do not follow; --backend ptrace sees those calls"
	if g.giveBound(moved, atLeast(why)) && !f.warned {
		f.warned = true
		g.config.Warn(fmt.Sprintf("process %d has moved its code out of %s, as for huge pages, so it gives no events there; --backend ptrace sees them", pid, f.name))
	}
}

// textCopy knows a copy of some code by a sample of it.
type textCopy struct {
	// size is that of the code, and at is where the sample begins in it.
	size, at     addr.Runtime
	sample, trap []byte
	needles      []needle
}

// needle is a stretch of a sample that has no breakpoint of this trace.
type needle struct{ at, size int }

// A needle is short, and there are several, since another trace's breakpoint may lie in one.
const needleSize, maxNeedles = 16, 3

// newCopy takes the sample from the file, around a breakpoint.
func newCopy(f *file, r compile.Remap, around *breakpoint) (*textCopy, error) {
	const half = 256
	c := &textCopy{size: r.End - r.Start, trap: f.trap}
	c.at = max(addr.Runtime(around.Offset-r.Offset), half) - half
	c.sample = make([]byte, min(2*half, c.size-c.at))
	from := r.Offset + addr.Offset(c.at)
	n, err := f.content.ReadAt(c.sample, int64(from))
	if n == 0 {
		return nil, err
	}
	c.sample = c.sample[:n]
	// They are the most varied of those between the breakpoints.
	variety := map[int]int{}
	for at := 0; at < n; {
		size := min(needleSize, n-at)
		if probed := f.between(from+addr.Offset(at), addr.Runtime(size)); len(probed) > 0 {
			size = int(probed[0].Offset-from) - at
		}
		if size == 0 {
			at += len(f.trap)
			continue
		}
		c.needles, variety[at] = append(c.needles, needle{at, size}), len(slices.Compact(slices.Sorted(slices.Values(c.sample[at:at+size]))))
		at += size
	}
	slices.SortStableFunc(c.needles, func(a, b needle) int { return cmp.Compare(variety[b.at], variety[a.at]) })
	c.needles = c.needles[:min(len(c.needles), maxNeedles)]
	return c, nil
}

// isAt reports whether a copy begins at an address, with or without traps.
func (c *textCopy) isAt(m memory, start addr.Runtime) bool {
	data := make([]byte, len(c.sample))
	_, err := m.ReadAt(data, int64(start+c.at))
	for at, size := 0, len(c.trap); at+size <= len(data) && err == nil; at += size {
		if word := data[at : at+size]; !bytes.Equal(word, c.trap) && !bytes.HasPrefix(c.sample[at:], word) {
			return false
		}
	}
	return err == nil
}

// search returns where a copy begins. It looks in memory that no lasting file backs, from the regions that are closest in size.
func (c *textCopy) search(m memory, regions []procfs.Region) (addr.Runtime, bool) {
	regions = slices.DeleteFunc(slices.Clone(regions), func(r procfs.Region) bool {
		return r.End-r.Start < addr.Runtime(len(c.sample)) || r.File.Inode != 0 && !r.Deleted && (r.Shared || !r.Writable && !r.Executable)
	})
	misfit := func(r procfs.Region) addr.Runtime { return r.End - r.Start - c.size } // it wraps for one that is too small
	slices.SortFunc(regions, func(a, b procfs.Region) int { return cmp.Compare(misfit(a), misfit(b)) })
	data, left := make([]byte, step+needleSize), addr.Runtime(maxSearched)
	for _, r := range regions {
		for from := r.Start; from < r.End && left > 0 && r.Readable; from += step {
			left -= min(left, step, r.End-from)
			n, _ := m.ReadAt(data[:min(addr.Runtime(len(data)), r.End-from)], int64(from)) // as much as can be read
			if start, found := c.findIn(m, data[:n], from); found {
				return start, true
			}
		}
	}
	return 0, false
}

// findIn is search in some data that was read from an address.
func (c *textCopy) findIn(m memory, data []byte, from addr.Runtime) (addr.Runtime, bool) {
	for _, n := range c.needles {
		for at := 0; at < len(data); at++ {
			next := bytes.Index(data[at:], c.sample[n.at:][:n.size])
			if at += next; next < 0 {
				break
			}
			// One without a trap was read from the file.
			if start := from + addr.Runtime(at-n.at) - c.at; c.isAt(m, start) && !m.holds(start+c.at, c.sample) {
				return start, true
			}
		}
	}
	return 0, false
}
