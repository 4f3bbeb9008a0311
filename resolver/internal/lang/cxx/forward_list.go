package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// forwardList recognizes std::forward_list, which keeps no length.
func forwardList(x lang.Operand) lang.View {
	l := layout{object: x}
	switch {
	case x.Is("std::forward_list<"):
		impl := l.member(x, "_M_impl")
		return l.chain(nodes{allocator: firstBase(impl.Type), linkWords: 1}, l.member(impl, "_M_head"), "_M_next", nil)
	case x.Is("std::__1::forward_list<"):
		n := nodes{allocator: l.libcxxAllocator(x, "__alloc_", "__before_begin_"), linkWords: 1}
		return l.chain(n, l.member(x, "__before_begin_.0", "__before_begin_"), "__next_", nil)
	}
	return nil
}

// chain visits a singly linked list that ends at a null pointer. Its head has the same link as its nodes.
//
// An allocator keeps its own list in the first word of a freed node, where the link was. So each link is read a round
// ahead, and confirmed while its node is still in the list.
func (l *layout) chain(n nodes, head lang.Operand, link string, length plan.Expr) lang.View {
	next := l.link(head.Type, link)
	after := func(node plan.Expr) plan.Expr {
		return plan.If(node, plan.Try{X: next(node), Else: plan.Fail(plan.Damaged)}, plan.Const(0))
	}
	c := lang.Collection{Length: length}
	first := l.word(head, link)
	node, following, previous := c.Loop.Cursor(first), c.Loop.Cursor(after(first)), c.Loop.Cursor(l.address(head))
	c.Loop.While = node
	c.Loop.Next[previous], c.Loop.Next[node], c.Loop.Next[following] = node, following, after(following)
	c.Linked = plan.Both(equal(next(node), following), equal(next(previous), node))
	return l.ofNodes(c, n, node)
}
