package tracer

import (
	"slices"
	"strings"

	"probescript/internal/addr"
)

// Moved code. To put its text on huge pages, a program copies the text, maps anonymous memory at the same addresses,
// and copies the text back, with any breakpoints in it. /proc/PID/maps then no longer names the file there. The tracer
// computes the load bias from the mappings that the file still has, and recognizes the code by its bytes.

// findMoved adds breakpoints for the points whose code has been moved.
func (t *tracer) findMoved(th *thread) {
	s := th.space
	for _, r := range s.regions {
		for _, bias := range loadBiases(r, t.segments[r.File]) {
			for offset, points := range t.points[r.File] {
				at := bias + uint64(points[0].Address)
				there := s.regionAt(at)
				if s.breakpoints[at] != nil || !there.Executable || !there.mayBeCopy() || there.File == r.File {
					continue
				}
				b := &breakpoint{patch: patch{file: r.File, offset: offset}, Original: t.originals[r.File][offset]}
				if s.hasCodeOf(at, b) {
					s.breakpoints[at] = b
				} else if there.Name == "" && !s.isBlank(at) && r.Offset == 0 {
					t.markMissed(th, b, "the program has replaced the code there")
				}
			}
		}
	}
}

// findRemapped reinstates the unmapped breakpoints whose code is back. Until it is, the memory at their addresses may
// belong to anything.
func (s *addressSpace) findRemapped() {
	for at, b := range s.unmapped {
		r := s.regionAt(at)
		if s.breakpoints[at] != nil {
			delete(s.unmapped, at)
		} else if (r.Executable || r.mayBeCopy()) && s.hasCodeOf(at, &b) {
			b.inserted = s.has(at, b.Set.Trap())
			if b.inserted || r.Executable && r.mayBeCopy() {
				s.breakpoints[at] = &b
				delete(s.unmapped, at)
			}
		}
	}
}

// hasUnmapped reports whether code with a breakpoint has been unmapped from a span.
func (s *addressSpace) hasUnmapped(p span) bool {
	for at := range s.unmapped {
		if p.contains(at) {
			return true
		}
	}
	return false
}

// noticeRemapped is called when a thread traps. The code there may have been copied back with no system call after the
// copy.
func (t *tracer) noticeRemapped(th *thread, at uint64) {
	if _, ok := th.space.unmapped[at]; ok {
		t.update(th)
	}
}

// loadBiases returns the load biases at which a region could be a part of its file. There may be several, since two
// segments can share a page.
func loadBiases(r region, segments []Segment) (all []uint64) {
	for _, g := range segments {
		if r.Offset < g.Offset+addr.Offset(g.Size) && g.Offset < r.OffsetOf(r.End) {
			all = append(all, uint64(r.Start)-uint64(r.Offset)+uint64(g.Offset)-uint64(g.Address))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// hasCodeOf reports whether the code at an address is the code of a breakpoint, whether or not that is inserted.
func (s *addressSpace) hasCodeOf(at uint64, b *breakpoint) bool {
	code := string(s.unpatched(at))
	return len(code) >= len(b.Code) && (strings.HasPrefix(code, b.Context) || strings.HasPrefix(b.Context, code))
}

// isBlank reports whether an address is mapped and still holds zeros, so that nothing has been copied there yet.
func (s *addressSpace) isBlank(at uint64) bool { return s.has(at, "\x00\x00\x00\x00\x00\x00\x00\x00") }
