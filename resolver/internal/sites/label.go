package sites

import (
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// A statement that left no code has its marker at the next instruction. If that has a label, the marker may belong
// above it, so that a jump to the label does not run the statement. DWARF does not record which side a marker is
// on. The shape of the source does.

// isAbove reports whether a row at instruction i belongs above its label.
func (m *marked) isAbove(i int, row dwarf.Row) bool {
	if i == m.g.Entry && row.View == 0 {
		return true
	}
	rows := m.fn.RowsAt(row.Address)
	if len(rows) < 2 || !m.g.IsJoin(i) {
		return false
	}
	label := memo(m.indexOf(m.fn).labels, i, func() int {
		return max(m.beforeLoop(i, rows), m.alreadyMet(i, rows), m.endOfBranch(i, rows), m.mergeAt(i).above)
	})
	return label > 0 && row.View <= rows[label-1].View
}

// beforeLoop counts the first rows at the head of a loop that come, in their function's source, before all of the loop.
func (m *marked) beforeLoop(head int, rows []dwarf.Row) int {
	var inside []dwarf.Row
	for _, loop := range m.g.LoopsAt(head) {
		inside = append(inside, rows[len(rows)-1])
		for _, i := range loop.Body[1:] {
			inside = append(inside, m.fn.RowsAt(m.g.Insts[i].At)...)
		}
	}
	if inside == nil {
		return 0
	}
	above := 0
	for n, row := range rows[:len(rows)-1] {
		if !row.IsStmt {
			continue
		}
		owner := m.ownerOfRow(m.fn, row)
		if n > 0 || head != m.g.Entry {
			if slices.ContainsFunc(inside, func(other dwarf.Row) bool { return m.startsBy(other, row, owner) }) {
				break
			}
		}
		if above = n + 1; m.opensLoop(rows[n:], inside, owner) {
			break
		}
	}
	return above
}

// startsBy reports whether a row inside a loop shows that the loop has begun by the marker of a function.
func (m *marked) startsBy(inside, marker dwarf.Row, function dwarf.DIE) bool {
	if inside.File != marker.File || inside.Line > marker.Line || m.ownerOfRow(m.fn, inside) != function {
		return false
	}
	if inside.IsStmt {
		return inside.Line < marker.Line || inside.Column <= marker.Column
	}
	// An instruction in a loop may come from a statement before it, as a constant that is loaded again does.
	return inside.Line == marker.Line
}

// opensLoop reports whether the first of rows is a statement such as "do", which has no test at the top: every later
// statement there and in the loop lies to its right, and none of those in the loop shares a line with the next.
func (m *marked) opensLoop(rows, inside []dwarf.Row, function dwarf.DIE) bool {
	opener, body := rows[0], m.markersOf(function, rows[1:])
	if len(body) == 0 || body[0].Line == opener.Line {
		return false
	}
	return !slices.ContainsFunc(append(body, m.markersOf(function, inside)...), func(row dwarf.Row) bool { return row.Column <= opener.Column })
}

// markersOf returns those of rows that mark statements in the source of a function.
func (m *marked) markersOf(function dwarf.DIE, rows []dwarf.Row) []dwarf.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row dwarf.Row) bool { return !row.IsStmt || m.ownerOfRow(m.fn, row) != function })
}

// ways returns the last marker of a function before the jumps to instruction i, and that before falling into it. It
// is false if a jump comes from where there is none.
func (m *marked) ways(i int, function dwarf.DIE) (jumps []dwarf.Row, fall dwarf.Row, known bool) {
	for _, from := range m.g.Predecessors(i) {
		last, ok := m.lastMarker(from, function)
		if m.g.FallsInto(edge(from, i)) {
			fall = last
		} else if jumps = append(jumps, last); !ok {
			return nil, fall, false
		}
	}
	return jumps, fall, true
}

// alreadyMet counts the rows up to a marker of which every jump has just passed a copy of its own.
func (m *marked) alreadyMet(i int, rows []dwarf.Row) int {
	for n, row := range rows {
		if !row.IsStmt {
			continue
		}
		owner := m.ownerOfRow(m.fn, row)
		jumps, _, known := m.ways(i, owner)
		differs := func(last dwarf.Row) bool {
			return lineOf(last) != lineOf(row) || last.Column != row.Column || last.Address == row.Address
		}
		if known && !slices.ContainsFunc(jumps, differs) && len(m.markersOf(owner, rows[n+1:])) > 0 {
			return n + 1
		}
	}
	return 0
}

// endOfBranch counts the rows, where jumps from above join, up to the last statement of the blocks that they skip.
func (m *marked) endOfBranch(i int, rows []dwarf.Row) int {
	if slices.ContainsFunc(m.g.LoopsAt(i), func(loop disasm.Loop) bool { return !m.g.FallsInto(loop.Back) }) {
		return 0
	}
	above, entered := 0, map[dwarf.DIE]bool{}
	for n, row := range rows[:len(rows)-1] {
		owner := m.ownerOfRow(m.fn, row)
		// A call that begins here is on the side of the statement that makes it.
		if entered[owner] = entered[owner] || isEntryMarker(row, owner); entered[owner] || !row.IsStmt {
			continue
		}
		jumps, fall, known := m.ways(i, owner)
		all := func(holds func(last dwarf.Row) bool) bool {
			return !slices.ContainsFunc(jumps, func(last dwarf.Row) bool { return !holds(last) })
		}
		switch {
		case !known:
		case m.follows(row, fall) && all(func(last dwarf.Row) bool { return last.Line < fall.Line && m.indent(last) >= m.indent(fall) }):
			above = n + 1 // the jumps come from another branch, and have gone past the statement before this one
		case !all(func(last dwarf.Row) bool { return m.mayBypass(last, row) }):
			return above
		case m.endsBlock(rows[n:], owner):
			above = n + 1
		}
	}
	return above
}

// follows reports whether a statement looks like a later one of the block of another.
func (m *marked) follows(marker, before dwarf.Row) bool {
	return before.Line != 0 && before.Line < marker.Line && before.Column == marker.Column && m.indent(marker) == marker.Column
}

// mayBypass reports whether a jump after the statement last looks as if it came from outside a marker's block: it
// lies further left, or further down. The step of a for loop lies above its body, but runs after it.
func (m *marked) mayBypass(last, marker dwarf.Row) bool {
	from, to := m.indent(last), m.indent(marker)
	return from < to || last.Line >= marker.Line && (from == to || marker.Column == to)
}

// endsBlock reports whether, after the first of rows, the source goes back out or back up.
func (m *marked) endsBlock(rows []dwarf.Row, function dwarf.DIE) bool {
	marker, after := rows[0], rows[len(rows)-1]
	if later := m.markersOf(function, rows[1:]); len(later) > 0 {
		after = later[0]
	} else if next := slices.IndexFunc(rows[1:], func(row dwarf.Row) bool { return row.IsStmt }); next >= 0 {
		return !isEntryMarker(rows[1+next], m.ownerOfRow(m.fn, rows[1+next])) // the function has returned
	} else if after.Line <= marker.Line || m.ownerOfRow(m.fn, after) != function {
		return false
	}
	return after.Line < marker.Line || after.Line > marker.Line && after.Column < marker.Column
}

// indent returns the column of the first statement on a marker's line.
func (m *marked) indent(marker dwarf.Row) int {
	markers := m.markersOn(m.fn, lineOf(marker))
	if len(markers) == 0 {
		return 0
	}
	return memo(m.indexOf(m.fn).indents, lineOf(marker), func() int {
		return slices.MinFunc(markers, func(a, b dwarf.Row) int { return a.Column - b.Column }).Column
	})
}

// lastMarker returns the last marker of a function that control meets on a way to instruction i.
func (m *marked) lastMarker(i int, function dwarf.DIE) (dwarf.Row, bool) {
	const farthest = 200
	for n := 0; n < farthest && i != disasm.Outside; n++ {
		if markers := m.markersOf(function, m.fn.RowsAt(m.g.Insts[i].At)); len(markers) > 0 {
			return markers[len(markers)-1], true
		}
		preds := m.g.Predecessors(i)
		if len(preds) == 0 {
			break
		}
		i = preds[0]
	}
	return dwarf.Row{}, false
}
