package tracer

import "slices"

// Some programs hash their own code at start-up, as Go does in FIPS mode, and a breakpoint would change the hash. The
// tracer has hooks where the check begins and ends, and removes the affected breakpoints in between. See
// plan.SelfCheck.

// findSelfChecks collects the self-checks that cover any point.
func (t *tracer) findSelfChecks() {
	clear(t.selfChecks)
	for file, inFile := range t.points {
		for _, points := range inFile {
			if i := slices.IndexFunc(points, isChecked); i >= 0 {
				c := points[i].SelfCheck
				t.selfChecks[file] = c
				t.noteOriginal(file, c.Begin.Offset, c.Begin.Original)
				t.noteOriginal(file, c.End.Offset, c.End.Original)
				break
			}
		}
	}
}

func isChecked(p *Point) bool { return p.SelfCheck != nil }

// isHook reports whether a breakpoint is at the start of a check, or at the end of a check that is under way.
func (t *tracer) isHook(s *addressSpace, b *breakpoint) bool {
	c := t.selfChecks[b.file]
	if s.checking[b.file] {
		return c != nil && b.offset == c.End.Offset
	}
	return c != nil && b.offset == c.Begin.Offset
}

// isBeingChecked reports whether a check that is under way may read a breakpoint. It is assumed to read every return
// address.
func (t *tracer) isBeingChecked(s *addressSpace, b *breakpoint) bool {
	c := t.selfChecks[b.file]
	return c != nil && s.checking[b.file] && b.offset != c.End.Offset &&
		(b.isReturnAddress || b.offset == c.Begin.Offset || slices.ContainsFunc(t.points[b.file][b.offset], isChecked))
}

// handleHook begins or ends a check, if the breakpoint that a thread has hit is its hook.
func (t *tracer) handleHook(th *thread, b *breakpoint) {
	s := th.space
	switch {
	case !t.isHook(s, b):
		return
	case !s.checking[b.file]:
		s.checking[b.file] = true
	default:
		delete(s.checking, b.file)
	}
	t.syncBreakpoints(th)
}
