package rust

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// vecDeque recognizes VecDeque<T>, a ring of cap slots of which len are used, from head on. Before Rust 1.67 it had no len.
func vecDeque(x lang.Operand) lang.View {
	if !x.Is("alloc::collections::vec_deque::VecDeque<") {
		return nil
	}
	var r reader
	buf, elem := r.field(x, "buf"), r.param(x.Type, 0)
	if inner, ok := buf.Type.Field("inner"); ok {
		buf = buf.Field(inner)
	}
	slots, capacity := r.word(r.pointer(buf)), r.word(r.field(buf, "cap"))
	var fits plan.Expr
	c := lang.Indexed(r.word(r.field(x, "len")), func(i plan.Expr, keep func(plan.Expr) plan.Expr) lang.Operand {
		head, end := keep(r.word(r.field(x, "head"))), keep(capacity)
		fits = plan.Both(plan.Combine(plan.LtU, i, end), plan.Combine(plan.LtU, head, end))
		slot := plan.Combine(plan.Add, head, i)
		return element(elem, keep(slots), plan.If(plan.Combine(plan.LtU, slot, end), slot, plan.Combine(plan.Sub, slot, end)))
	})
	if elem.Size > 0 { // or else cap means nothing
		c.Loop.While = plan.Both(c.Loop.While, plan.If(fits, plan.Const(1), plan.Fail(plan.Damaged)))
	}
	return r.view(c, x.Lock)
}
