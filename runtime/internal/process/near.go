package process

import (
	"slices"

	"probescript/internal/addr"
)

// standing yields the mappings that had been made, newest first, without those that are known to have ended. Polling sees many
// of those, since the dynamic linker may map a whole library as code before it maps the data over that.
func (s Space) standing(yield func(mapping) bool) {
	ended := map[[2]addr.Runtime]bool{}
	for _, m := range slices.Backward(s.mappings) {
		switch span := [2]addr.Runtime{m.start, m.end}; {
		case m.since > s.at:
		case m.unmapped:
			ended[span] = true
		case !ended[span] && !yield(m):
			return
		}
	}
}

// Near returns the starts of the mappings whose files may hold an address, as code or as data: the nearest at or below it,
// and the nearest above. The newer comes first, since nothing may record that the older was unmapped.
func (s Space) Near(a addr.Runtime) (starts []addr.Runtime) {
	var below, above addr.Runtime
	covered := false
	replace := func(nearest *addr.Runtime, start addr.Runtime) {
		starts = append(slices.DeleteFunc(starts, func(old addr.Runtime) bool { return old == *nearest }), start)
		*nearest = start
	}
	for m := range s.standing {
		switch {
		case m.start > a && (above == 0 || m.start < above):
			replace(&above, m.start)
		case m.start <= a && !covered && m.start > below:
			replace(&below, m.start)
			covered = a < m.end
		}
	}
	return starts
}

// Below returns the starts of the nearest mappings at or below an address, the nearest first. There are several, since the
// code of libraries that were closed may seem to lie in the data of one that was opened later.
func (s Space) Below(a addr.Runtime) []addr.Runtime {
	const most = 8
	starts := make([]addr.Runtime, 0, most+1)
	for m := range s.standing {
		if m.start > a || slices.Contains(starts, m.start) {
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
