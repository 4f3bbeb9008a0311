package process

import (
	"slices"

	"probescript/internal/addr"
)

// Near returns the starts of the mappings whose files may hold an address, as code or as data: the nearest at or below it,
// and the nearest above. The newer comes first, since nothing records that the older was unmapped.
func (s Space) Near(a addr.Runtime) []addr.Runtime {
	below, above := -1, -1
	for i, m := range s.mappings {
		switch {
		case m.since > s.at:
		case m.start > a:
			if above < 0 || m.start <= s.mappings[above].start {
				above = i
			}
		case below < 0 || m.start >= s.mappings[below].start || a < m.end:
			below = i
		}
	}
	var starts []addr.Runtime
	for _, i := range slices.Compact([]int{max(below, above), min(below, above)}) {
		if i >= 0 {
			starts = append(starts, s.mappings[i].start)
		}
	}
	return starts
}

// Below returns the starts of the nearest mappings at or below an address, the nearest first. There are several, since the
// code of libraries that were closed may seem to lie in the data of one that was opened later.
func (s Space) Below(a addr.Runtime) []addr.Runtime {
	const most = 8
	starts := make([]addr.Runtime, 0, most+1)
	for _, m := range s.mappings {
		if m.since > s.at || m.start > a || slices.Contains(starts, m.start) {
			continue
		}
		i := len(starts)
		for i > 0 && starts[i-1] < m.start {
			i--
		}
		starts = slices.Insert(starts, i, m.start)[:min(len(starts)+1, most)]
	}
	return starts
}

// First returns the start of the first mapping, or 0. That is the program's, unless records were lost or /proc lists a
// library below it.
func (s Space) First() addr.Runtime {
	if len(s.mappings) == 0 {
		return 0
	}
	return s.mappings[0].start
}
