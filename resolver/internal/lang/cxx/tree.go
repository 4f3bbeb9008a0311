package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// tree recognizes std::map, std::multimap, std::set and std::multiset, which are red-black trees.
func tree(x lang.Operand) lang.View {
	l := layout{object: x}
	switch {
	case x.Is("std::map<", "std::multimap<", "std::set<", "std::multiset<"):
		impl := l.member(x, "_M_t._M_impl")
		header := l.member(impl, "_M_header")
		return l.inOrder(binaryTree{
			nodes: nodes{allocator: firstBase(impl.Type), linkWords: 4},
			first: l.word(header, "_M_left"), sentinel: l.address(header), length: l.word(impl, "_M_node_count"),
			parent: l.link(header.Type, "_M_parent"), left: l.link(header.Type, "_M_left"), right: l.link(header.Type, "_M_right"),
		})
	case x.Is("std::__1::map<", "std::__1::multimap<", "std::__1::set<", "std::__1::multiset<"):
		impl := l.member(x, "__tree_")
		allocator := l.libcxxAllocator(impl, "__node_alloc_", "__pair1_")
		node := allocated(allocator)
		return l.inOrder(binaryTree{
			nodes: nodes{allocator: allocator},
			first: l.word(impl, "__begin_node_"), sentinel: l.address(l.member(impl, "__end_node_", "__pair1_.0")),
			length: l.word(impl, "__size_", "__pair3_.0"),
			parent: l.link(node, "__parent_"), left: l.link(node, "__left_"), right: l.link(node, "__right_"),
		})
	}
	return nil
}

// binaryTree is a tree whose nodes know their parents. That of the root is a sentinel inside the container.
type binaryTree struct {
	nodes
	// first is the leftmost node, or the sentinel if the tree is empty.
	first, sentinel, length plan.Expr
	parent, left, right     func(node plan.Expr) plan.Expr
}

// inOrder visits a tree from left to right. Each round moves along one link, so an element takes two rounds on average.
func (l *layout) inOrder(t binaryTree) lang.View {
	c := lang.Collection{Length: t.length}
	// below is the child from which the walk has climbed to the node, or 0 if it has come down.
	node, below, sentinel := c.Loop.Cursor(t.first), c.Loop.Cursor(plan.Const(0)), c.Loop.Cursor(t.sentinel)
	leftIsDone := equal(below, t.left(node))
	child := plan.If(leftIsDone, t.right(node), plan.If(below, plan.Const(0), t.left(node)))
	parent := t.parent(node)
	c.Loop.While, c.Loop.When = until(node, sentinel), leftIsDone
	c.Loop.Next[node], c.Loop.Next[below] = plan.If(child, child, parent), plan.If(child, plan.Const(0), node)
	return l.ofNodes(c, t.nodes, node)
}
