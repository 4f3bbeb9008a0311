package sites

import (
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// Where gcc knows how a test at the head of an inlined call comes out on some way, it leads that way past the test,
// and may drop the markers in between: the entry's too. No later statement can stand in for the entry, since the
// parameters may have changed by then, and since gcc also leads ways that made no call into the end of one.

// doubtIfBypassed says once for each function that its inlined calls may run unseen. To look is slow, so it gives up
// on a function that is inlined into many, and on one into which many are. The bound is the same either way.
func (m *marked) doubtIfBypassed(function dwarf.DIE, entries []Anchor) {
	const most = 32
	name := image.SourceName(function)
	if x := m.indexOf(m.fn); x.searches >= most || len(entries) == 0 || m.searched[name] >= most || m.fn.DIE.Origin() == function {
		return
	}
	if m.searched == nil {
		m.searched = map[string]int{}
	}
	m.indexOf(m.fn).searches++
	if m.searched[name]++; m.isBypassed(function, entries) {
		m.searched[name] = most
		entries[0].AddCaveat(Caveatf(inlinedCall, "%s is inlined into %s, and some paths skip its first instruction, so events may be missing", name, m.fn.Name(m.fn.DIE)))
	}
}

// isBypassed reports whether control can come to half of a function's lines without passing one of its entries.
// One line proves nothing: a last statement that left no code has its marker on what follows the call.
func (m *marked) isBypassed(function dwarf.DIE, entries []Anchor) bool {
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
	for _, row := range m.statementsOf(function) {
		if i, ok := m.g.Index(row.Address); ok && !isEntryMarker(row, function) {
			if lines[row.Line] = true; seen[i] && !m.isAbove(i, row) {
				reached[row.Line] = true
			}
		}
	}
	return len(reached) > 1 && 2*len(reached) >= len(lines)
}

// statementsOf returns the markers that lie in the source of a function.
func (m *marked) statementsOf(function dwarf.DIE) []dwarf.Row {
	x := m.indexOf(m.fn)
	if x.statements == nil {
		x.statements = map[dwarf.DIE][]dwarf.Row{}
		for _, row := range m.fn.Rows() {
			if row.IsStmt {
				owner := m.ownerOfRow(m.fn, row)
				x.statements[owner] = append(x.statements[owner], row)
			}
		}
	}
	return x.statements[function]
}
