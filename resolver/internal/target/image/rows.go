package image

import (
	"cmp"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
)

func (fn *Func) rows() []dwarf.Row {
	unit := fn.Unit()
	if unit == nil {
		return fn.Image.goRows(fn)
	}
	table := unit.Lines()
	var rows []dwarf.Row
	for _, r := range slices.SortedFunc(slices.Values(fn.Ranges), func(a, b addr.Range) int { return cmp.Compare(a.Low, b.Low) }) {
		r.Low = fn.Described(r.Low)
		i := table.Index(r.Low)
		if i < 0 || r.Low == r.High {
			continue
		}
		for i > 0 && table.Rows[i-1].Address == r.Low && !table.Rows[i-1].EndSequence {
			i--
		}
		end := i
		for end < len(table.Rows) && table.Rows[end].Address < r.High && !table.Rows[end].EndSequence {
			end++
		}
		if len(fn.Ranges) == 1 && table.Rows[i].Address == r.Low {
			return table.Rows[i:end:end]
		}
		first := len(rows)
		if rows = append(rows, table.Rows[i:end]...); end > i {
			rows[first].Address = max(rows[first].Address, r.Low)
		}
	}
	return rows
}

// RowsAt returns the rows that begin at an address.
func (fn *Func) RowsAt(at addr.Link) []dwarf.Row { return fn.RowsIn(addr.Range{Low: at, High: at + 1}) }

// RowsIn returns the rows that begin in a range.
func (fn *Func) RowsIn(r addr.Range) []dwarf.Row {
	return fn.Rows()[fn.firstRow(r.Low):fn.firstRow(max(r.Low, r.High))]
}

func (fn *Func) firstRow(at addr.Link) int {
	i, _ := slices.BinarySearchFunc(fn.Rows(), at, func(row dwarf.Row, at addr.Link) int { return cmp.Compare(row.Address, at) })
	return i
}

// RowAt returns the row that covers the instruction at an address, or the zero row.
func (fn *Func) RowAt(at addr.Link) dwarf.Row {
	if i := fn.firstRow(fn.Described(at) + 1); i > 0 {
		return fn.Rows()[i-1]
	}
	return dwarf.Row{}
}

// Body returns the first instruction after the prologue, as the line table has it.
func (fn *Func) Body() addr.Link {
	for _, r := range fn.Ranges {
		if !r.Contains(fn.Entry) {
			continue
		}
		rows := fn.RowsIn(addr.Range{Low: fn.Entry, High: r.High})
		if i := slices.IndexFunc(rows, func(row dwarf.Row) bool { return row.PrologueEnd }); i >= 0 {
			return rows[i].Address
		}
		// What gcc adds to the prologue, such as a sanitizer's copies of parameters, lies at or before the opening brace.
		rows = slices.DeleteFunc(slices.Clone(rows), func(row dwarf.Row) bool { return row.Address == fn.Described(fn.Entry) || row.Line == 0 })
		opening := fn.RowAt(fn.Entry)
		if i := slices.IndexFunc(rows, func(row dwarf.Row) bool {
			return row.Line > opening.Line || row.Line == opening.Line && row.Column > opening.Column
		}); len(rows) > 0 {
			if opening.Column == 0 || i < 0 {
				i = 0
			}
			return rows[i].Address
		}
	}
	return fn.Entry
}
