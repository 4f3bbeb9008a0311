package sites

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/target/image"
)

// predicateOf returns the condition under which a line that begins at an address runs, or nil if it always does.
//
// Heuristic: if-conversion. On 32-bit ARM, compilers turn the body of a short if into conditional instructions, which
// hit a breakpoint even when they have no effect. We guard the anchor with their condition. A line that also holds the
// test, or both outcomes, runs either way.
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
