package sites

import (
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// Where two ways end in the same instructions, gcc keeps one copy and has the other way jump to it. That way keeps
// the markers that stood before its first lost instruction, and then meets them again behind the label. Its own
// count, since the variables there are described for it.

// merge is what is known of a label that such ways share.
type merge struct {
	// above counts the rows there that belong to a way that falls in.
	above int
	// again holds, for the view of a marker, the instructions that lead there having just met a copy of it.
	again map[uint64][]int
}

func (m *marked) mergeAt(i int) merge {
	if !m.g.JumpsTo(m.g.Insts[i].At) {
		return merge{}
	}
	return memo(m.indexOf(m.fn).merges, i, func() merge { return m.findMerge(i) })
}

func (m *marked) findMerge(i int) merge {
	found := merge{again: map[uint64][]int{}}
	shared := m.markersAt(i)
	note := func(from int, met, shared []dwarf.Row) bool {
		repeated := m.repeated(met, shared, i)
		for _, row := range repeated {
			found.again[row.View] = append(found.again[row.View], from)
		}
		return repeated != nil
	}
	if from := i - 1; from >= 0 && slices.Contains(m.g.Predecessors(i), from) && m.g.FallsInto(edge(from, i)) {
		before := m.markersBefore(from)
		for n := len(shared) - 1; n > 0; n-- {
			if note(from, slices.Concat(before, shared[:n]), shared[n:]) {
				found.above = 1 + slices.Index(m.fn.RowsAt(m.g.Insts[i].At), shared[n-1])
				shared = shared[n:]
				break
			}
		}
	}
	for _, from := range m.g.Predecessors(i) {
		if from != disasm.Outside && m.g.Insts[from].Flow == disasm.Jump && len(m.markersAt(from)) > 0 {
			note(from, m.markersBefore(from), shared)
		}
	}
	return found
}

func (m *marked) markersAt(i int) []dwarf.Row {
	return slices.DeleteFunc(slices.Clone(m.fn.RowsAt(m.g.Insts[i].At)), func(row dwarf.Row) bool { return !row.IsStmt })
}

// markersBefore returns the markers on the only way to instruction i, from the last call or label up to its own.
func (m *marked) markersBefore(i int) []dwarf.Row {
	const farthest = 16
	var met []dwarf.Row
	for n := 0; n < farthest && i != disasm.Outside && m.g.Insts[i].Flow != disasm.Call; n++ {
		if met = append(m.markersAt(i), met...); len(m.g.Predecessors(i)) != 1 {
			break
		}
		i = m.g.Predecessors(i)[0]
	}
	return met
}

// repeated returns those of the markers at instruction i that only repeat the last that were met on a way there.
// Two inlined calls look the same if the first left no code, so it takes a sign that the first was cut short.
func (m *marked) repeated(met, shared []dwarf.Row, i int) []dwarf.Row {
	n := 0
	for ; n < min(len(met), len(shared)); n++ {
		first, second := met[len(met)-1-n], shared[len(shared)-1-n]
		if lineOf(first) != lineOf(second) || first.Column != second.Column {
			break
		}
	}
	second := shared[len(shared)-n:]
	// The statements of a macro all have its line and column, and so only seem to repeat.
	if entry := slices.IndexFunc(second, func(row dwarf.Row) bool { return m.entersCall(m.fn, row) }); entry >= 0 {
		second = second[entry:]
	} else if n == 0 || second[0].Line == second[n-1].Line {
		return nil
	}
	if m.goesOn(second, i) || len(second) == len(shared) && m.areApart(met[len(met)-len(second)], second[0]) {
		return second
	}
	return nil
}

// goesOn reports whether the statements that are marked at instruction i surely have more to do: before any branch,
// the last makes a call, or another of their function follows.
func (m *marked) goesOn(markers []dwarf.Row, i int) bool {
	const farthest = 32
	for n := 0; n < farthest; n++ {
		in, next := m.g.Insts[i], m.g.Successors(i)
		if in.Flow == disasm.Call || in.Flow == disasm.Jump && len(next) == 0 {
			if lineOf(m.fn.RowAt(in.At)) == lineOf(markers[len(markers)-1]) {
				return true
			}
		}
		if len(next) != 1 {
			break
		}
		i = next[0]
		for _, row := range m.markersAt(i) {
			if owner := m.ownerOfRow(m.fn, row); len(m.markersOf(owner, markers)) > 0 {
				return !isEntryMarker(row, owner)
			}
		}
	}
	return false
}

// areApart reports whether two copies of a marker are of calls on different lines. No way leads from one to the
// other without a statement of their caller.
func (m *marked) areApart(first, second dwarf.Row) bool {
	a, b := m.scopeOfRow(m.fn, first), m.scopeOfRow(m.fn, second)
	return a.CallLine() != b.CallLine()
}
