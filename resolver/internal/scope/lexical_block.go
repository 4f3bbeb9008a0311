package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// blockVisibility says whether the lexical block of a variable contains this position.
//
// Heuristic: blocks by line. A block's ranges are the addresses of its instructions, but in optimized code gcc often
// puts a statement's marker on an instruction of a neighboring block, and gives some instructions of later statements
// to the block. So at a marker, the block is taken to run from the variable's declaration to the last line that has
// code in it. Without markers the ranges decide.
func (f *Frame) blockVisibility(v local) visibility {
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
	first := v.die.DeclLine()
	last, indent := f.lastLineOf(v.block, first), f.indentOf(first)
	touches := holds || slices.ContainsFunc(ranges, func(r addr.Range) bool { return r.High == f.At })
	switch {
	case indent > 0 && first < f.Row.Line && f.Row.Line <= last && !f.staysIndented(first, indent):
		return nearby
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

// lastLineOf returns the last line, from first on, that has an instruction or an inlined call in a block. It is 0 if none has.
func (f *Frame) lastLineOf(block dwarf.DIE, first int) (last int) {
	for _, r := range block.Ranges() {
		rows := f.Fn.RowsIn(r)
		for i, row := range rows {
			covers := i+1 == len(rows) || rows[i+1].Address != row.Address
			if covers && row.File == f.Row.File && row.Line >= first && f.Fn.ScopeAt(row.Address) == f.Scope {
				last = max(last, row.Line)
			}
		}
	}
	for _, call := range f.Fn.Inlined() {
		if image.Caller(call) == f.Scope && isWithin(call, block) {
			last = max(last, call.CallLine())
		}
	}
	return last
}

// indentOf returns the column of the leftmost statement on a line, or 0 if that is not known.
func (f *Frame) indentOf(line int) (indent int) {
	for _, row := range f.Fn.Rows() {
		if row.IsStmt && row.File == f.Row.File && row.Line == line && (indent == 0 || row.Column < indent) {
			indent = row.Column
		}
	}
	return indent
}

// hasClosed reports whether the block of v has surely ended before this line.
//
// Heuristic: later declarations. gcc's ranges do not show where a block ends in the source, but a declaration outside
// the block does. If one lies after v and no later than this line, the block has ended.
func (f *Frame) hasClosed(v local) bool {
	first, block := v.die.DeclLine(), v.die.Origin().Parent()
	return v.die.DeclFile() == f.Row.File && slices.ContainsFunc(f.locals(), func(other local) bool {
		line := other.die.DeclLine()
		return first < line && line <= f.Row.Line && other.die.DeclFile() == f.Row.File && !isWithin(other.die.Origin(), block)
	})
}

// staysIndented reports whether every statement after a line, up to this one, begins at a column or to its right.
//
// Heuristic: indentation. gcc records the column of each statement, and may leave the last statements of a block with
// no code in its ranges. A block is taken to go on until a statement begins to the left of the declaration. After the
// header of a for loop, which has several statements, the body must be further right than the header. Labels are
// ignored, since they are often outdented.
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
