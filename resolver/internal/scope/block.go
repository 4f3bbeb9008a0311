package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// blockReach says whether a variable's block is around this position. A block's addresses are those of its
// instructions, and gcc's statement markers often lie on a neighbour's; there the block's lines decide.
func (f *Frame) blockReach(v local) reach {
	ranges := v.block.Ranges()
	holds := len(ranges) == 0 || v.block.Contains(f.At)
	if f.View == LastView || !f.Fn.HasMarkers() {
		if holds && !v.isDropped {
			return inside
		}
		return outside
	}
	if f.hasClosed(v) {
		return outside
	}
	first, last, indent := v.die.DeclLine(), 0, 0
	for _, r := range ranges {
		rows := f.Fn.RowsIn(r)
		for i, row := range rows {
			covers := i+1 == len(rows) || rows[i+1].Address != row.Address
			if covers && row.File == f.Row.File && row.Line >= first && f.Fn.ScopeAt(row.Address) == f.Scope {
				last = max(last, row.Line)
			}
		}
	}
	for _, call := range f.Fn.Inlined() {
		if image.Caller(call) == f.Scope && isWithin(call, v.block) {
			last = max(last, call.CallLine())
		}
	}
	for _, row := range f.Fn.Rows() {
		if row.IsStmt && row.File == f.Row.File && row.Line == first && (indent == 0 || row.Column < indent) {
			indent = row.Column
		}
	}
	touches := holds || slices.ContainsFunc(ranges, func(r addr.Range) bool { return r.High == f.At })
	switch {
	case indent > 0 && first < f.Row.Line && f.Row.Line <= last && !f.staysIndented(first, indent):
		return nearby // gcc gives some instructions of later statements to the block
	case f.Row.Line < first && holds, first <= f.Row.Line && f.Row.Line <= last:
		return inside
	case f.Row.Line < first:
		return outside
	case f.staysIndented(first, indent) && touches:
		return inside
	case f.staysIndented(first, indent):
		return likely
	case f.hasValue(v.die):
		return nearby
	}
	return outside
}

// hasClosed reports whether a variable outside the block of v is declared after v, and by this line.
func (f *Frame) hasClosed(v local) bool {
	first, block := v.die.DeclLine(), v.die.Origin().Parent()
	return v.die.DeclFile() == f.Row.File && slices.ContainsFunc(f.locals(), func(other local) bool {
		line := other.die.DeclLine()
		return first < line && line <= f.Row.Line && other.die.DeclFile() == f.Row.File && !isWithin(other.die.Origin(), block)
	})
}

// staysIndented reports whether every statement after a line, up to this one, begins at a column or to its right.
// After a for loop's header, which has several statements, it must be to the right.
func (f *Frame) staysIndented(after, column int) bool {
	outer := column
	for _, row := range f.Fn.Rows() {
		if row.IsStmt && row.File == f.Row.File && row.Line == after && row.Column > outer {
			outer = column + 1
		}
	}
	labels := map[int]bool{}
	for child := range f.Scope.Origin().Children() {
		if child.Tag() == godwarf.TagLabel {
			labels[child.DeclLine()] = true
		}
	}
	for _, row := range f.Fn.Rows() {
		if row.IsStmt && row.File == f.Row.File && after < row.Line && row.Line <= f.Row.Line && row.Column < outer && !labels[row.Line] {
			return false
		}
	}
	return column > 0
}

func isWithin(d, block dwarf.DIE) bool {
	for d.Valid() && d != block {
		d = d.Parent()
	}
	return d.Valid()
}
