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
