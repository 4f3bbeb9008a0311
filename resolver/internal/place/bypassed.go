package place

import (
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/image"
)

// Where gcc knows how a test at the head of an inlined call comes out on some way, it leads that way past the test,
// and may drop the markers in between: the entry's too. No later statement can stand in for the entry, since the
// parameters may have changed by then, and since gcc also leads ways that made no call into the end of one.

// warnIfBypassed says once for each function that its inlined calls may run unseen. To look is slow, so it gives up
// on a function that is inlined into many.
func (m *marked) warnIfBypassed(function dwarf.DIE, entries []Place) {
	const most = 32
	name := image.SourceName(function)
	if m.searched[name] >= most || m.fn.DIE.Origin() == function {
		return
	}
	if m.searched == nil {
		m.searched = map[string]int{}
	}
	if m.searched[name]++; m.isBypassed(function, entries) {
		m.searched[name] = most
		m.warn("in %s the compiler leads some ways past the entry of the inlined %s, so events may be missing", m.fn.Name(m.fn.DIE), name)
	}
}

// isBypassed reports whether control can come to half of a function's lines without passing one of its entries.
// One line proves nothing: a last statement that left no code has its marker on what follows the call.
func (m *marked) isBypassed(function dwarf.DIE, entries []Place) bool {
	seen, isEntry := make([]bool, len(m.g.Insts)), map[int]bool{}
	for _, p := range entries {
		i, _ := m.g.Index(p.At)
		isEntry[i] = true
	}
	for work := []int{m.g.Entry}; len(work) > 0; {
		i := work[len(work)-1]
		if work = work[:len(work)-1]; !seen[i] && !isEntry[i] {
			seen[i], work = true, append(work, m.g.Successors(i)...)
		}
	}
	lines, reached := map[int]bool{}, map[int]bool{}
	file, first := function.DeclFile(), function.DeclLine()
	for _, row := range m.fn.Rows() {
		if !row.IsStmt || row.Line < first || row.File != file || m.ownerOfRow(m.fn, row) != function {
			continue
		}
		if i, ok := m.g.Index(row.Address); ok && !isEntryMarker(row, function) {
			if lines[row.Line] = true; seen[i] && !m.isAbove(i, row) {
				reached[row.Line] = true
			}
		}
	}
	return len(reached) > 1 && 2*len(reached) >= len(lines)
}
