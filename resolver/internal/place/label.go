package place

import (
	"slices"

	"probescript/internal/addr"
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
	if len(rows) < 2 || !m.g.JumpsTo(row.Address) || !m.g.IsJoin(i) {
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
		above = n + 1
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

// endOfBranch counts the rows, where a jump from above joins, up to the last statement of the block that it skips.
// That is the first one after which the source goes back out or back up.
func (m *marked) endOfBranch(i int, rows []dwarf.Row) int {
	for n, row := range rows {
		if !row.IsStmt {
			continue
		}
		owner := m.ownerOfRow(m.fn, row)
		next := slices.IndexFunc(rows[n+1:], func(other dwarf.Row) bool { return other.IsStmt && m.ownerOfRow(m.fn, other) == owner })
		if next < 0 {
			if n+1 < len(rows) && m.isSkipped(i, row, owner) {
				return n + 1
			}
			continue
		}
		if after := rows[n+1+next]; (after.Line < row.Line || after.Column < row.Column) && m.isSkipped(i, row, owner) {
			return n + 1
		}
	}
	return 0
}

// isSkipped reports whether the jumps to instruction i look as if they came from outside a marker's block: the last
// statement before each lies further left, or further down.
func (m *marked) isSkipped(i int, marker dwarf.Row, function dwarf.DIE) bool {
	for _, from := range m.g.Predecessors(i) {
		if m.g.FallsInto(edge(from, i)) {
			continue
		}
		last, ok := m.lastMarker(from, function)
		if !ok || last.Column >= marker.Column && last.Line < marker.Line {
			return false
		}
	}
	return true
}

// lastMarker returns the last marker of a function that control meets on its only way to instruction i.
func (m *marked) lastMarker(i int, function dwarf.DIE) (dwarf.Row, bool) {
	const farthest = 200
	for range farthest {
		at := m.g.Insts[i].At
		for _, row := range slices.Backward(m.fn.RowsIn(addr.Range{Low: at, High: at + 1})) {
			if row.IsStmt && m.ownerOfRow(m.fn, row) == function {
				return row, true
			}
		}
		preds := m.g.Predecessors(i)
		if len(preds) == 0 || preds[0] < 0 {
			break
		}
		i = preds[0]
	}
	return dwarf.Row{}, false
}
