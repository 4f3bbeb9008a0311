package tracer

import (
	"slices"
	"strings"

	"probescript/internal/addr"
)

// To put its code on huge pages, a program copies that to anonymous memory at the same addresses, with any breakpoints.
// Such code is found from the mappings that the file still has, and known by its bytes.

// findMoved enters the breakpoints of the points whose code has been moved.
func (t *tracer) findMoved(th *thread) {
	s := th.space
	for _, r := range s.regions {
		for _, bias := range biases(r, t.segments[r.File]) {
			for offset, points := range t.points[r.File] {
				at := bias + uint64(points[0].Address)
				there := s.regionAt(at)
				if s.breakpoints[at] != nil || !there.Executable || !there.mayBeCopy() || there.File == r.File {
					continue
				}
				b := &breakpoint{patch: patch{file: r.File, offset: offset}, Original: t.originals[r.File][offset]}
				if s.isCopy(at, b) {
					s.breakpoints[at] = b
				} else if there.Name == "" && !s.isBlank(at) && r.Offset == 0 {
					t.miss(th, b, "the program has replaced the code there")
				}
			}
		}
	}
}

// findReturned enters the vacated breakpoints whose code is back. Until then, the memory there may be anything's.
func (s *space) findReturned() {
	for at, b := range s.vacated {
		r := s.regionAt(at)
		if s.breakpoints[at] != nil {
			delete(s.vacated, at)
		} else if (r.Executable || r.mayBeCopy()) && s.isCopy(at, &b) {
			if b.on = s.has(at, b.Set.Trap()); b.on || r.Executable && r.mayBeCopy() {
				s.breakpoints[at] = &b
				delete(s.vacated, at)
			}
		}
	}
}

// hasVacated reports whether code with a breakpoint has been unmapped from a span.
func (s *space) hasVacated(p span) bool {
	for at := range s.vacated {
		if p.contains(at) {
			return true
		}
	}
	return false
}

// noticeReturned is for a thread that has trapped, perhaps in code that was copied back with no system call after it.
func (t *tracer) noticeReturned(th *thread, at uint64) {
	if _, ok := th.space.vacated[at]; ok {
		t.update(th)
	}
}

// biases returns the load biases at which a region could be a part of its file. Two segments may share a page.
func biases(r region, segments []Segment) (all []uint64) {
	for _, g := range segments {
		if r.Offset < g.Offset+addr.Offset(g.Size) && g.Offset < r.OffsetOf(r.End) {
			all = append(all, uint64(r.Start)-uint64(r.Offset)+uint64(g.Offset)-uint64(g.Address))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// isCopy reports whether the code at an address is that of a breakpoint, with or without it.
func (s *space) isCopy(at uint64, b *breakpoint) bool {
	code := string(s.unpatched(at))
	return len(code) >= len(b.Code) && (strings.HasPrefix(code, b.Context) || strings.HasPrefix(b.Context, code))
}

// isBlank reports whether an address is mapped, and nothing has been copied there yet.
func (s *space) isBlank(at uint64) bool { return s.has(at, "\x00\x00\x00\x00\x00\x00\x00\x00") }
