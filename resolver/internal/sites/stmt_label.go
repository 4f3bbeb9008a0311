package sites

import (
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// A statement that left no code has its is_stmt row on the next instruction. If that instruction is a jump target, the
// statement may lie before the label, so that only the fall-through edge runs it. DWARF does not record which side of
// the label a row is on. The three heuristics in this file infer it from lines and columns.

// isBeforeLabel reports whether a row at instruction i is run only by the edge that falls through into i.
func (sf *stmtFinder) isBeforeLabel(i int, row dwarf.Row) bool {
	if i == sf.g.Entry && row.View == 0 {
		return true
	}
	rows := sf.fn.RowsAt(row.Address)
	if len(rows) < 2 || !sf.g.IsJoin(i) {
		return false
	}
	label := memo(sf.cacheOf(sf.fn).labels, i, func() int {
		return max(sf.rowsBeforeLoop(i, rows), sf.rowsCopiedIntoJumps(i, rows), sf.rowsEndingBranch(i, rows), sf.crossJumpAt(i).before)
	})
	return label > 0 && row.View <= rows[label-1].View
}

// rowsBeforeLoop counts the leading rows at a loop header that lie before the label.
//
// Heuristic: loop preheader. gcc leaves the rows of statements such as "int i = 0" on the header when their code was
// hoisted or removed. A row belongs before the loop if it precedes, in its function's source, everything in the loop.
// The row of a "do" is the last such row.
func (sf *stmtFinder) rowsBeforeLoop(head int, rows []dwarf.Row) int {
	var inside []dwarf.Row
	for _, loop := range sf.g.LoopsAt(head) {
		inside = append(inside, rows[len(rows)-1])
		for _, i := range loop.Body[1:] {
			inside = append(inside, sf.fn.RowsAt(sf.g.Insts[i].At)...)
		}
	}
	if inside == nil {
		return 0
	}
	before := 0
	for n, row := range rows[:len(rows)-1] {
		if !row.IsStmt {
			continue
		}
		owner := sf.ownerOfRow(sf.fn, row)
		if n > 0 || head != sf.g.Entry {
			if slices.ContainsFunc(inside, func(other dwarf.Row) bool { return sf.loopBegunBy(other, row, owner) }) {
				break
			}
		}
		if before = n + 1; sf.opensLoop(rows[n:], inside, owner) {
			break
		}
	}
	return before
}

// loopBegunBy reports whether a row inside a loop shows that the loop starts no later than stmt in the source.
func (sf *stmtFinder) loopBegunBy(inside, stmt dwarf.Row, function dwarf.DIE) bool {
	if inside.File != stmt.File || inside.Line > stmt.Line || sf.ownerOfRow(sf.fn, inside) != function {
		return false
	}
	if inside.IsStmt {
		return inside.Line < stmt.Line || inside.Column <= stmt.Column
	}
	// An instruction in a loop may carry the line of an earlier statement, as a rematerialized constant does.
	return inside.Line == stmt.Line
}

// opensLoop reports whether the first of rows is a statement such as "do", which has no test at the top. All later
// statements at the header and in the loop are then indented further, and the next one is on another line.
func (sf *stmtFinder) opensLoop(rows, inside []dwarf.Row, function dwarf.DIE) bool {
	opener, body := rows[0], sf.stmtsOf(function, rows[1:])
	if len(body) == 0 || body[0].Line == opener.Line {
		return false
	}
	return !slices.ContainsFunc(append(body, sf.stmtsOf(function, inside)...), func(row dwarf.Row) bool { return row.Column <= opener.Column })
}

// stmtsOf returns those of rows that begin a statement in the source of a function.
func (sf *stmtFinder) stmtsOf(function dwarf.DIE, rows []dwarf.Row) []dwarf.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row dwarf.Row) bool { return !row.IsStmt || sf.ownerOfRow(sf.fn, row) != function })
}

// incomingStmts returns a function's last statement before each jump to instruction i, and its last before the
// fall-through edge. known is false if some jump has none.
func (sf *stmtFinder) incomingStmts(i int, function dwarf.DIE) (jumps []dwarf.Row, fall dwarf.Row, known bool) {
	for _, from := range sf.g.Predecessors(i) {
		last, ok := sf.lastStmt(from, function)
		if sf.g.FallsInto(edge(from, i)) {
			fall = last
		} else if jumps = append(jumps, last); !ok {
			return nil, fall, false
		}
	}
	return jumps, fall, true
}

// rowsCopiedIntoJumps counts the leading rows at a join that lie before the label.
//
// Heuristic: statement duplicated into predecessors. gcc may copy a statement into each predecessor of a join, and the
// copy of the fall-through path ends up on the join itself. If every jump has just passed its own copy of a row, and
// another statement follows at the join, we give that row to the fall-through path.
func (sf *stmtFinder) rowsCopiedIntoJumps(i int, rows []dwarf.Row) int {
	for n, row := range rows {
		if !row.IsStmt {
			continue
		}
		owner := sf.ownerOfRow(sf.fn, row)
		jumps, _, known := sf.incomingStmts(i, owner)
		differs := func(last dwarf.Row) bool {
			return lineOf(last) != lineOf(row) || last.Column != row.Column || last.Address == row.Address
		}
		if known && !slices.ContainsFunc(jumps, differs) && len(sf.stmtsOf(owner, rows[n+1:])) > 0 {
			return n + 1
		}
	}
	return 0
}

// rowsEndingBranch counts the leading rows at a join that lie before the label.
//
// Heuristic: empty end of a branch. When the last statement of an if or else block leaves no code, gcc puts its row on
// the join. We take a row to end such a block if the jumps come from outside the block and the next statement is
// indented less or lies further up; or if the row continues the block that falls through, while the jumps come from an
// earlier branch. Indentation is weak evidence, so such an anchor gets a caveat of its own.
func (sf *stmtFinder) rowsEndingBranch(i int, rows []dwarf.Row) int {
	if slices.ContainsFunc(sf.g.LoopsAt(i), func(loop disasm.Loop) bool { return !sf.g.FallsInto(loop.Back) }) {
		return 0
	}
	before, entered := 0, map[dwarf.DIE]bool{}
	for n, row := range rows[:len(rows)-1] {
		owner := sf.ownerOfRow(sf.fn, row)
		// An inlined call that begins here is on the same side of the label as the statement that makes it.
		if entered[owner] = entered[owner] || isEntryRow(row, owner); entered[owner] || !row.IsStmt {
			continue
		}
		jumps, fall, known := sf.incomingStmts(i, owner)
		all := func(holds func(last dwarf.Row) bool) bool {
			return !slices.ContainsFunc(jumps, func(last dwarf.Row) bool { return !holds(last) })
		}
		switch {
		case !known:
		case sf.follows(row, fall) && all(func(last dwarf.Row) bool { return last.Line < fall.Line && sf.indent(last) >= sf.indent(fall) }):
			before = n + 1 // the jumps come from another branch, and have skipped the statement before this one
		case !all(func(last dwarf.Row) bool { return sf.mayBypass(last, row) }):
			return before
		case sf.endsBlock(rows[n:], owner):
			before = n + 1
		}
	}
	return before
}

// follows reports whether stmt looks like a later statement in the same block as before.
func (sf *stmtFinder) follows(stmt, before dwarf.Row) bool {
	return before.Line != 0 && before.Line < stmt.Line && before.Column == stmt.Column && sf.indent(stmt) == stmt.Column
}

// mayBypass reports whether a jump that follows the statement last seems to come from outside the block of stmt. That
// is so if last is indented less, or lies further down. The increment of a for loop lies above the body, but runs after
// it.
func (sf *stmtFinder) mayBypass(last, stmt dwarf.Row) bool {
	from, to := sf.indent(last), sf.indent(stmt)
	return from < to || last.Line >= stmt.Line && (from == to || stmt.Column == to)
}

// endsBlock reports whether the statement after the first of rows is indented less, or lies further up.
func (sf *stmtFinder) endsBlock(rows []dwarf.Row, function dwarf.DIE) bool {
	stmt, after := rows[0], rows[len(rows)-1]
	if later := sf.stmtsOf(function, rows[1:]); len(later) > 0 {
		after = later[0]
	} else if next := slices.IndexFunc(rows[1:], func(row dwarf.Row) bool { return row.IsStmt }); next >= 0 {
		return !isEntryRow(rows[1+next], sf.ownerOfRow(sf.fn, rows[1+next])) // the function has returned
	} else if after.Line <= stmt.Line || sf.ownerOfRow(sf.fn, after) != function {
		return false
	}
	return after.Line < stmt.Line || after.Line > stmt.Line && after.Column < stmt.Column
}

// indent returns the column of the first statement on a row's line.
func (sf *stmtFinder) indent(stmt dwarf.Row) int {
	stmts := sf.stmtsOn(sf.fn, lineOf(stmt))
	if len(stmts) == 0 {
		return 0
	}
	return memo(sf.cacheOf(sf.fn).indents, lineOf(stmt), func() int {
		return slices.MinFunc(stmts, func(a, b dwarf.Row) int { return a.Column - b.Column }).Column
	})
}

// maxStmtLookback bounds the instructions that lastStmt walks back. Past it the statement before a jump is unknown, and
// the rows at the jump's target are taken to lie after the label.
const maxStmtLookback = 200

// lastStmt returns a function's last is_stmt row on a path to instruction i. It follows the first predecessor at each
// join.
func (sf *stmtFinder) lastStmt(i int, function dwarf.DIE) (dwarf.Row, bool) {
	for n := 0; n < maxStmtLookback && i != disasm.Outside; n++ {
		if stmts := sf.stmtsOf(function, sf.fn.RowsAt(sf.g.Insts[i].At)); len(stmts) > 0 {
			return stmts[len(stmts)-1], true
		}
		preds := sf.g.Predecessors(i)
		if len(preds) == 0 {
			break
		}
		i = preds[0]
	}
	return dwarf.Row{}, false
}
