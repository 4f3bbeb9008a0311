package capture

import (
	"slices"

	"probescript/internal/plan"
)

// primed returns a loop that starts as l does, but that has each search in l's Init only once.
//
// A container that a search has found, as in m["a"]["b"], has that search in the first value of every cursor, which would make
// the plan too large. So the new loop starts with just the results of those searches in its cursors, and spends a round on
// computing the real first values from them.
func primed(l plan.Loop) plan.Loop {
	var inputs []plan.Expr
	searches := 0
	var fromCursors func(plan.Expr) plan.Expr
	fromCursors = func(e plan.Expr) plan.Expr {
		switch e.(type) {
		case plan.Const, plan.Fail:
			return e
		case plan.Find:
			searches++
		case plan.Saved:
		default:
			if len(plan.Operands(e)) > 0 {
				return plan.MapOperands(e, fromCursors)
			}
		}
		if !slices.Contains(inputs, e) {
			inputs = append(inputs, e)
		}
		return plan.Cursor(slices.Index(inputs, e))
	}
	first := make([]plan.Expr, l.Cursors())
	for i := range first {
		first[i] = fromCursors(l.Init[i])
	}
	if searches <= 2 || len(inputs) > len(first) || len(first) == plan.MaxCursors {
		return l
	}
	started := l.Cursor(plan.Const(0))
	for i := range first {
		if l.Init[i] = plan.Const(0); i < len(inputs) {
			l.Init[i] = inputs[i]
		}
		if l.Next[i] == nil {
			l.Next[i] = plan.Cursor(i)
		}
		l.Next[i] = plan.If(started, l.Next[i], first[i])
	}
	l.Next[started], l.While, l.When = plan.Const(1), plan.If(started, l.While, plan.Const(1)), plan.Both(started, l.When)
	return l
}
