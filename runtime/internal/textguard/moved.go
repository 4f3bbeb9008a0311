package textguard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/bpf"
	"probescript/runtime/internal/procfs"
)

// To put its code on huge pages a program copies that, and maps the copy in its place: in one step, or by mapping empty
// memory there and copying it back. A uprobe belongs to the file, so it does not follow.

// maxSearched bounds the bytes of a process that are searched for a copy.
const maxSearched = 4 << 30

// rescueCopy takes the breakpoints out of the copy of some code that a stopped process has just remapped.
func (g *Guard) rescueCopy(first bpf.Remap, more func() []bpf.Remap) {
	traced := g.config.IsTraced(first.PID)
	if first.Discards {
		g.mu.Lock()
		defer g.mu.Unlock()
		_ = g.handleRemap(memory{pid: first.PID}, first, traced) // it changes nothing
		return
	}
	g.whileStopped(first.PID, func(m memory) (err error) {
		for _, r := range slices.Compact(append([]bpf.Remap{first}, more()...)) {
			err = errors.Join(err, g.handleRemap(m, r, traced))
		}
		return err
	})
}

func (g *Guard) handleRemap(m memory, r bpf.Remap, traced bool) (err error) {
	regions, _ := procfs.AllMaps(r.PID)
	for _, f := range g.numbered(r.Inode) {
		moved := slices.DeleteFunc(f.between(r.Offset, r.Offset+addr.Offset(r.End-r.Start)), func(b *breakpoint) bool {
			at := r.Start + addr.Runtime(b.Offset-r.Offset)
			return !r.Discards && slices.ContainsFunc(regions, func(in procfs.Region) bool {
				return in.Contains(at) && in.File.Inode == f.inode && in.OffsetOf(at) == b.Offset
			})
		})
		switch {
		case len(moved) == 0:
		case r.Discards && traced:
			g.miss(moved, "a process has dropped its pages of the code, and the breakpoints with them; --backend ptrace sees the later calls")
		case !r.Discards:
			if traced {
				g.missMoved(f, moved, r.PID)
			}
			err = errors.Join(err, m.liftCopy(f, r, moved, regions))
		}
	}
	return err
}

// liftCopy lifts some breakpoints in the copy of the code that was remapped, which is in its place or is yet to be put there.
func (m memory) liftCopy(f *file, r bpf.Remap, moved []*breakpoint, regions []procfs.Region) error {
	c, err := newCopy(f, r, moved)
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
	for i := 0; found && i < len(moved) && err == nil; i++ {
		_, err = m.lift(f, moved[i], start+addr.Runtime(moved[i].Offset-r.Offset))
	}
	return err
}

// between returns the breakpoints in a range of offsets, in order.
func (f *file) between(from, to addr.Offset) (found []*breakpoint) {
	for _, offset := range slices.Sorted(maps.Keys(f.breakpoints)) {
		if from <= offset && offset < to {
			found = append(found, f.breakpoints[offset])
		}
	}
	return found
}

func (g *Guard) missMoved(f *file, moved []*breakpoint, pid int) {
	const why = "a process has moved the code out of its file, where the kernel's probes do not follow; --backend ptrace sees those calls"
	if g.miss(moved, why) && !f.warned {
		f.warned = true
		g.config.Warn(fmt.Sprintf("process %d has moved its code out of %s, as for huge pages, so it gives no events there; --backend ptrace sees them", pid, f.name))
	}
}

// FindMoved gives a bound to the points whose code some traced process had moved, or made writable, before they were
// placed. One that has moved it has the file's data, and not that code.
func (g *Guard) FindMoved() {
	if len(g.files) == 0 {
		return
	}
	for _, pid := range g.config.Traced() {
		regions, _ := procfs.Maps(pid)
		g.mu.Lock()
		for _, f := range g.files {
			own := slices.DeleteFunc(slices.Clone(regions), func(r procfs.Region) bool { return r.File.Inode != f.inode })
			if !slices.ContainsFunc(own, func(r procfs.Region) bool { return r.Writable && !r.Shared && r.Offset > 0 }) {
				continue
			}
			var moved, writable []*breakpoint
			for _, b := range f.breakpoints {
				switch i := slices.IndexFunc(own, func(r procfs.Region) bool {
					return r.Executable && r.Contains(r.Start+addr.Runtime(b.Offset-r.Offset))
				}); {
				case i < 0:
					moved = append(moved, b)
				case own[i].Writable:
					writable = append(writable, b)
				}
			}
			g.missMoved(f, moved, pid)
			g.miss(writable, "a process has made the code writable, where the kernel puts no breakpoint; --backend ptrace sees those calls")
		}
		g.mu.Unlock()
	}
}

// textCopy knows a copy of some code by a sample of it.
type textCopy struct {
	// size is that of the code, and at is where the sample begins in it.
	size, at addr.Runtime
	sample   []byte
	// probed marks the bytes of the sample that a breakpoint may have changed.
	probed []bool
}

// newCopy takes the sample from the file, around the first breakpoint.
func newCopy(f *file, r bpf.Remap, breakpoints []*breakpoint) (*textCopy, error) {
	const reach = 256
	c := &textCopy{size: r.End - r.Start}
	c.at = max(addr.Runtime(breakpoints[0].Offset-r.Offset), reach) - reach
	c.sample = make([]byte, min(2*reach, c.size-c.at))
	from := r.Offset + addr.Offset(c.at)
	n, err := f.content.ReadAt(c.sample, int64(from))
	if n == 0 {
		return nil, err
	}
	c.sample, c.probed = c.sample[:n], make([]bool, n)
	for _, b := range f.between(from, from+addr.Offset(n)) {
		for i := range f.trap {
			c.probed[min(int(b.Offset-from)+i, n-1)] = true
		}
	}
	return c, nil
}

func (c *textCopy) matches(data []byte) bool {
	for i, b := range c.sample {
		if data[i] != b && !c.probed[i] {
			return false
		}
	}
	return true
}

// isAt reports whether a copy begins at an address.
func (c *textCopy) isAt(m memory, start addr.Runtime) bool {
	data := make([]byte, len(c.sample))
	_, err := m.ReadAt(data, int64(start+c.at))
	return err == nil && c.matches(data)
}

// needle returns the most varied stretch of the sample that has no breakpoint, and where it begins.
func (c *textCopy) needle() (needle []byte, at int) {
	best := 0
	for start := 0; start < len(c.sample); start++ {
		end := start
		for end < len(c.sample) && !c.probed[end] {
			end++
		}
		if variety := len(slices.Compact(slices.Clone(c.sample[start:end]))); variety > best {
			needle, at, best = c.sample[start:end], start, variety
		}
		start = end
	}
	return needle, at
}

// search returns where a copy begins. It looks in memory that no lasting file backs, from the regions that are closest in size.
func (c *textCopy) search(m memory, regions []procfs.Region) (addr.Runtime, bool) {
	regions = slices.DeleteFunc(slices.Clone(regions), func(r procfs.Region) bool {
		return r.End-r.Start < addr.Runtime(len(c.sample)) || r.File.Inode != 0 && !r.Deleted && (r.Shared || !r.Writable && !r.Executable)
	})
	misfit := func(r procfs.Region) addr.Runtime { return r.End - r.Start - c.size } // it wraps for one that is too small
	slices.SortFunc(regions, func(a, b procfs.Region) int { return cmp.Compare(misfit(a), misfit(b)) })
	needle, within := c.needle()
	const step = 1 << 20
	data, left := make([]byte, step+len(needle)), addr.Runtime(maxSearched)
	for _, r := range regions {
		for from := r.Start; from < r.End && left > 0 && r.Readable; from += step {
			left -= min(left, step, r.End-from)
			n, _ := m.ReadAt(data[:min(addr.Runtime(len(data)), r.End-from)], int64(from)) // as much as can be read
			for at := 0; at < n; at++ {
				next := bytes.Index(data[at:n], needle)
				if at += next; next < 0 {
					break
				}
				if start := from + addr.Runtime(at-within) - c.at; c.isAt(m, start) && c.hasTrap(m, start) {
					return start, true
				}
			}
		}
	}
	return 0, false
}

// hasTrap reports whether the copy at an address differs from the file, as one that was read from that does not.
func (c *textCopy) hasTrap(m memory, start addr.Runtime) bool { return !m.holds(start+c.at, c.sample) }
