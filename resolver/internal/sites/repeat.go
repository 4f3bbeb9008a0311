package sites

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// restarts returns where a function that gcc has turned from a recursion into a loop starts over: the markers of
// its first statement, if one call can meet them twice and the source has no loop or label there.
func (m *marked) restarts(function dwarf.DIE) []addr.Link {
	markers := m.statementsOf(function)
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
		isOnlyFirst := func(s disasm.Start) bool {
			return s.Boundary == n && (len(s.Skip) == 0 || mark.BeforeLabel || mark.DuplicateAfter != nil)
		}
		if !mark.Ends && len(m.g.Predecessors(mark.Inst)) > 0 && !slices.ContainsFunc(starts, isOnlyFirst) {
			found = append(found, again.rows[n].Address)
		}
	}
	// The guard of a static repeats its statement's marker too, but with no other statement in between.
	if len(found) == 0 || !m.followsAnother(markers, statements[0], isEntry) {
		return nil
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

// followsAnother reports whether one call can meet a marker of its first statement after that of another.
func (m *marked) followsAnother(markers []dwarf.Row, first dwarf.Row, isEntry func(dwarf.Row) bool) bool {
	at := map[int][]dwarf.Row{}
	for _, row := range markers {
		i, _ := m.g.Index(row.Address)
		at[i] = append(at[i], row)
	}
	var work []int
	// meets passes the markers of instruction i, and goes on if the call has then run another statement.
	meets := func(i int, ran bool) bool {
		for _, row := range at[i] {
			switch {
			case isEntry(row):
				ran = ran && m.isAbove(i, row)
			case row.Line != first.Line || row.Column != first.Column:
				ran = true
			case ran:
				return true
			}
		}
		if ran && i < len(m.g.Insts) {
			work = append(work, m.g.Successors(i)...)
		}
		return false
	}
	for i := range at {
		if meets(i, false) {
			return true
		}
	}
	for seen := map[int]bool{}; len(work) > 0; work = work[1:] {
		if i := work[0]; !seen[i] {
			if seen[i] = true; meets(i, true) {
				return true
			}
		}
	}
	return false
}
