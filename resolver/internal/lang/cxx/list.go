package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// list recognizes std::list, a ring of nodes through a sentinel inside the container.
func list(x lang.Operand) lang.View {
	l := layout{object: x}
	switch {
	case x.Is("std::__cxx11::list<"):
		impl := l.member(x, "_M_impl")
		sentinel := l.member(impl, "_M_node")
		return l.ring(nodes{allocator: firstBase(impl.Type), linkWords: 2}, sentinel, "_M_next", "_M_prev", l.word(sentinel, "_M_size"))
	case x.Is("std::list<"): // that of the old ABI keeps no length
		impl := l.member(x, "_M_impl")
		return l.ring(nodes{allocator: firstBase(impl.Type), linkWords: 2}, l.member(impl, "_M_node"), "_M_next", "_M_prev", nil)
	case x.Is("std::__1::list<"):
		n := nodes{allocator: l.libcxxAllocator(x, "__node_alloc_", "__size_alloc_"), linkWords: 2}
		return l.ring(n, l.member(x, "__end_"), "__next_", "__prev_", l.word(x, "__size_", "__size_alloc_.0"))
	}
	return nil
}

// ring visits a doubly linked list, whose nodes have the same links as its sentinel.
func (l *layout) ring(n nodes, sentinel lang.Operand, nextLink, previousLink string, length plan.Expr) lang.View {
	next, previous := l.link(sentinel.Type, nextLink), l.link(sentinel.Type, previousLink)
	c := lang.Collection{Length: length}
	node, end, last := c.Loop.Cursor(l.word(sentinel, nextLink)), c.Loop.Cursor(l.address(sentinel)), c.Loop.Cursor(l.address(sentinel))
	c.Loop.While = plan.Both(until(node, end), intact(equal(previous(node), last), plan.Const(1)))
	c.Loop.Next[node], c.Loop.Next[last] = next(node), node
	return l.ofNodes(c, n, node)
}
