package place

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/code"
	"probescript/resolver/internal/dwarf"
)

// restarts returns where a function that gcc has turned from a recursion into a loop starts over: the markers of
// its first statement, if one call can meet them twice and the source has no loop or label there.
func (m *marked) restarts(function dwarf.DIE) []addr.Link {
	markers := m.markersOf(function, m.fn.Rows())
	isEntry := func(row dwarf.Row) bool {
		return isEntryMarker(row, function) || row.Address == m.fn.Entry && row.View == 0
	}
	order := func(a, b dwarf.Row) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) }
	statements := slices.DeleteFunc(slices.Clone(markers), isEntry)
	slices.SortFunc(statements, order)
	statements = slices.CompactFunc(statements, func(a, b dwarf.Row) bool { return order(a, b) == 0 })
	if len(statements) < 2 || m.isLoopTop(function, statements[0], statements[1], markers) || isLoopTest(function, statements) {
		return nil
	}
	again := &marked{Finder: m.Finder, fn: m.fn, g: m.g}
	for _, row := range markers {
		if isEntry(row) || order(row, statements[0]) == 0 {
			again.add(row, isEntry(row))
		}
	}
	starts := m.g.Passes(again.marks, nil)
	var found []addr.Link
	for n, mark := range again.marks {
		isOnlyFirst := func(s code.Start) bool { return s.Mark == n && (len(s.Skip) == 0 || mark.Above || mark.Again != nil) }
		if !mark.Ends && len(m.g.Predecessors(mark.Inst)) > 0 && !slices.ContainsFunc(starts, isOnlyFirst) {
			found = append(found, again.rows[n].Address)
		}
	}
	return found
}

// isLoopTest reports whether the first of a function's markers lies to the right of the next line's. It is then the
// test of a loop whose own marker was dropped.
func isLoopTest(function dwarf.DIE, statements []dwarf.Row) bool {
	first := statements[0]
	next := slices.IndexFunc(statements, func(row dwarf.Row) bool { return row.Line > first.Line })
	return first.Line > function.DeclLine() && next >= 0 && statements[next].Column < first.Column
}

// isLoopTop reports whether a function's first statement has a label, or opens a block and has no code, as "do" does.
func (m *marked) isLoopTop(function dwarf.DIE, first, second dwarf.Row, markers []dwarf.Row) bool {
	for child := range function.Children() {
		if child.Tag() == godwarf.TagLabel && child.DeclLine() <= first.Line {
			return true
		}
	}
	for i, row := range markers[1:] {
		if before := markers[i]; lineOf(row) == lineOf(first) && before.Address == row.Address && before.Line > first.Line && before.Column <= first.Column {
			return false // control comes back from outside that block
		}
	}
	hasCode := func(row dwarf.Row) bool {
		return lineOf(row) == lineOf(first) && row.Column != first.Column
	}
	return second.Column > first.Column && !slices.ContainsFunc(m.fn.Rows(), hasCode)
}

// warnOfRestarts says which copies of a function call themselves by a jump. To look is slow, so it passes over a
// function that has many copies.
func (f *Finder) warnOfRestarts(copies []Copy) {
	const most = 8
	for _, c := range copies {
		if len(copies) > most || !c.Scope.Valid() || !c.Fn.HasMarkers() {
			continue
		}
		if m, err := f.newMarked(c.Fn); err == nil && len(m.restarts(c.Scope.Origin())) > 0 {
			f.warn("the compiler made a loop of the recursion in %s, so events may be missing", c.Name)
		}
	}
}
