package sites

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/target/image"
)

// predicateOf returns the condition under which a line that begins at an address is run, or nil if it always is. In
// 32-bit ARM code the body of a short if is not jumped over: its instructions are passed, and have no effect. A line
// that holds the test as well, or both outcomes, is run either way.
func predicateOf(fn *image.Func, at addr.Link, line Line) plan.Expr {
	if fn.Image.CPU != arch.ARM || lineOf(fn.RowAt(at)) != line {
		return nil
	}
	g, err := fn.Graph()
	if err != nil {
		return nil
	}
	first, ok := g.Index(at)
	statements := 0
	for _, row := range fn.Rows() {
		if row.Address == at && row.IsStmt && lineOf(row) == line {
			statements++
		}
	}
	if !ok || statements > 1 {
		return nil
	}
	predicate := g.Insts[first].Predicate
	for _, in := range g.Insts[first:] {
		if in.Predicate == 0 {
			break
		}
		if in.Predicate != predicate && lineOf(fn.RowAt(in.At)) == line {
			return nil
		}
	}
	return predicate.Holds()
}
