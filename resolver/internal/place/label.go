package place

import (
	"slices"

	"probescript/resolver/internal/dwarf"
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
	label, known := m.labels[labelKey{m.fn, i}]
	if !known {
		label = max(m.beforeLoop(i, rows), m.endOfBranch(i, rows))
		if m.labels == nil {
			m.labels = map[labelKey]int{}
		}
		m.labels[labelKey{m.fn, i}] = label
	}
	return label > 0 && row.View <= rows[label-1].View
}

// beforeLoop counts the first rows at the head of a loop that come, in their function's source, before all of the loop.
func (m *marked) beforeLoop(head int, rows []dwarf.Row) int {
	var inside []dwarf.Row
	for _, loop := range m.g.Loops() {
		if loop.Back.To != head {
			continue
		}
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

// endOfBranch counts the rows, where a jump joins, up to the last statement of the blocks that it skips. After that
// one the source goes back out or back up.
func (m *marked) endOfBranch(i int, rows []dwarf.Row) int {
	above := 0
	for n, row := range rows[:len(rows)-1] {
		if !row.IsStmt {
			continue
		}
		owner := m.ownerOfRow(m.fn, row)
		skipped, known := m.isSkipped(i, row, owner)
		if known && !skipped {
			break
		}
		after := rows[len(rows)-1]
		if later := m.markersOf(owner, rows[n+1:]); len(later) > 0 {
			after = later[0]
		} else if after.Line <= row.Line || m.ownerOfRow(m.fn, after) != owner {
			continue
		}
		if skipped && (after.Line < row.Line || after.Line > row.Line && after.Column < row.Column) {
			above = n + 1
		}
	}
	return above
}

// isSkipped reports whether the jumps to instruction i look as if they came from outside a marker's block: the last
// statement before each lies further left, or further down. That is not known if one comes from another function.
func (m *marked) isSkipped(i int, marker dwarf.Row, function dwarf.DIE) (skipped, known bool) {
	for _, from := range m.g.Predecessors(i) {
		if m.g.FallsInto(edge(from, i)) {
			continue
		}
		last, ok := m.lastMarker(from, function)
		if !ok {
			return false, false
		}
		// The step of a for loop lies above its body, but runs after it.
		outer, inner := m.indent(last), m.indent(marker)
		if outer >= inner && last.Line < marker.Line || outer > inner && marker.Column > inner {
			return false, true
		}
	}
	return true, true
}

// indent returns the column of the first statement on a marker's line.
func (m *marked) indent(marker dwarf.Row) int {
	if m.indents == nil {
		m.indents = map[Line]int{}
		for _, row := range m.fn.Rows() {
			if column, ok := m.indents[lineOf(row)]; row.IsStmt && (!ok || row.Column < column) {
				m.indents[lineOf(row)] = row.Column
			}
		}
	}
	return m.indents[lineOf(marker)]
}

// lastMarker returns the last marker of a function that control meets on a way to instruction i.
func (m *marked) lastMarker(i int, function dwarf.DIE) (dwarf.Row, bool) {
	const farthest = 200
	for range farthest {
		if markers := m.markersOf(function, m.fn.RowsAt(m.g.Insts[i].At)); len(markers) > 0 {
			return markers[len(markers)-1], true
		}
		preds := m.g.Predecessors(i)
		if len(preds) == 0 || preds[0] < 0 {
			break
		}
		i = preds[0]
	}
	return dwarf.Row{}, false
}
