package rust

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// linkedList recognizes LinkedList<T>.
func linkedList(x lang.Operand) lang.View {
	if !x.Is("alloc::collections::linked_list::LinkedList<") {
		return nil
	}
	var r reader
	head, _ := r.nullable(r.field(x, "head"))
	c := lang.Collection{Length: r.word(r.field(x, "len"))}
	at, previous := c.Loop.Cursor(r.word(head)), c.Loop.Cursor(plan.Const(0))
	node := lang.InMemory(head.Type.Elem(), at)
	next, _ := r.nullable(r.field(node, "next"))
	prev, _ := r.nullable(r.field(node, "prev"))
	c.Loop.While = plan.Both(at, plan.If(plan.Combine(plan.Eq, r.word(prev), previous), at, plan.Fail(plan.Damaged)))
	c.Loop.Next[at], c.Loop.Next[previous], c.Value = r.word(next), at, r.field(node, "element")
	return r.view(c, x.Lock)
}
