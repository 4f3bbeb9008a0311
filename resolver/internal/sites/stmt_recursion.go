package sites

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// restarts returns the addresses at which a function starts over after gcc has turned its recursion into a loop.
//
// Heuristic: restart at the first statement. The loop that replaces tail recursion passes the row of the function's
// first statement again, after other statements and without a new entry. A loop in the source can do the same, so we
// rule out a label, a "do" and a loop test at that position.
func (sf *stmtFinder) restarts(function dwarf.DIE) []addr.Link {
	stmts := sf.allStmtsOf(function)
	isEntry := func(row dwarf.Row) bool {
		return isEntryRow(row, function) || row.Address == sf.fn.Entry && row.View == 0
	}
	order := func(a, b dwarf.Row) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) }
	statements := slices.DeleteFunc(slices.Clone(stmts), isEntry)
	slices.SortFunc(statements, order)
	statements = slices.CompactFunc(statements, func(a, b dwarf.Row) bool { return order(a, b) == 0 })
	if len(statements) < 2 || sf.isLoopTop(function, statements[0], statements[1], stmts) || isLoopTest(function, statements) {
		return nil
	}
	again := &stmtFinder{Finder: sf.Finder, fn: sf.fn, g: sf.g}
	for _, row := range stmts {
		if isEntry(row) || order(row, statements[0]) == 0 {
			again.add(row, isEntry(row))
		}
	}
	starts := sf.g.Passes(again.boundaries, nil)
	var found []addr.Link
	for n, boundary := range again.boundaries {
		isOnlyFirst := func(s disasm.Start) bool {
			return s.Boundary == n && (len(s.Skip) == 0 || boundary.BeforeLabel || boundary.DuplicateAfter != nil)
		}
		if !boundary.Ends && len(sf.g.Predecessors(boundary.Inst)) > 0 && !slices.ContainsFunc(starts, isOnlyFirst) {
			found = append(found, again.rows[n].Address)
		}
	}
	// The guard of a local static also repeats its statement's row, but with no other statement in between.
	if len(found) == 0 || !sf.followsAnother(stmts, statements[0], isEntry) {
		return nil
	}
	return found
}

// isLoopTest reports whether a function's first statement lies to the right of the one on the next line. It is then the
// test of a loop whose own row was dropped.
func isLoopTest(function dwarf.DIE, statements []dwarf.Row) bool {
	first := statements[0]
	next := slices.IndexFunc(statements, func(row dwarf.Row) bool { return row.Line > first.Line })
	return first.Line > function.DeclLine() && next >= 0 && statements[next].Column < first.Column
}

// isLoopTop reports whether a function's first statement has a label, or opens a block and has no code, as "do" does.
func (sf *stmtFinder) isLoopTop(function dwarf.DIE, first, second dwarf.Row, stmts []dwarf.Row) bool {
	for child := range function.Children() {
		if child.Tag() == godwarf.TagLabel && child.DeclLine() <= first.Line {
			return true
		}
	}
	for i, row := range stmts[1:] {
		if before := stmts[i]; lineOf(row) == lineOf(first) && before.Address == row.Address && before.Line > first.Line && before.Column <= first.Column {
			return false // control comes back from outside that block
		}
	}
	hasCode := func(row dwarf.Row) bool {
		return lineOf(row) == lineOf(first) && row.Column != first.Column
	}
	return second.Column > first.Column && !slices.ContainsFunc(sf.fn.Rows(), hasCode)
}

// followsAnother reports whether, within one call, the first statement can run after some other statement.
func (sf *stmtFinder) followsAnother(stmts []dwarf.Row, first dwarf.Row, isEntry func(dwarf.Row) bool) bool {
	at := map[int][]dwarf.Row{}
	for _, row := range stmts {
		i, _ := sf.g.Index(row.Address)
		at[i] = append(at[i], row)
	}
	var work []int
	// meets processes the rows of instruction i, and queues its successors if another statement has run by then.
	meets := func(i int, ran bool) bool {
		for _, row := range at[i] {
			switch {
			case isEntry(row):
				ran = ran && sf.isBeforeLabel(i, row)
			case row.Line != first.Line || row.Column != first.Column:
				ran = true
			case ran:
				return true
			}
		}
		if ran && i < len(sf.g.Insts) {
			work = append(work, sf.g.Successors(i)...)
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
