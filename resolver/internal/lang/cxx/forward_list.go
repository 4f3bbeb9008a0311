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
func (l *layout) chain(n nodes, head lang.Operand, link string, length plan.Expr) lang.View {
	c := lang.Collection{Length: length}
	node := c.Loop.Cursor(l.word(head, link))
	c.Loop.While, c.Loop.Next[node] = plan.Both(node, until(node, plan.Const(0))), l.link(head.Type, link)(node)
	return l.ofNodes(c, n, node)
}
