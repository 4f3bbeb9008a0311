package tracer

import "slices"

// While a program hashes its own code, the breakpoints there are lifted. See plan.SelfCheck.

// findSelfChecks notes those that the points call for.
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

// isHook reports whether a breakpoint is where a check begins, or where one that is under way ends.
func (t *tracer) isHook(s *space, b *breakpoint) bool {
	c := t.selfChecks[b.file]
	if s.checking[b.file] {
		return c != nil && b.offset == c.End.Offset
	}
	return c != nil && b.offset == c.Begin.Offset
}

// isBeingChecked reports whether a check is under way that may read a breakpoint. Any return address may be read.
func (t *tracer) isBeingChecked(s *space, b *breakpoint) bool {
	c := t.selfChecks[b.file]
	return c != nil && s.checking[b.file] && b.offset != c.End.Offset &&
		(b.awaited || b.offset == c.Begin.Offset || slices.ContainsFunc(t.points[b.file][b.offset], isChecked))
}

// passHook begins or ends a check, if a thread has hit its hook.
func (t *tracer) passHook(th *thread, b *breakpoint) {
	s := th.space
	switch {
	case !t.isHook(s, b):
		return
	case !s.checking[b.file]:
		s.checking[b.file] = true
	default:
		delete(s.checking, b.file)
	}
	t.settleAll(th)
}
