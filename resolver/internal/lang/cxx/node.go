package cxx

import (
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// nodes describes the nodes in which a container keeps one element each.
type nodes struct {
	// allocator is the type of the container's allocator of nodes.
	allocator *types.Type
	// linkWords is how many words the library's ABI puts before the element, or 0 if the element may share the last one.
	linkWords int
}

// allocated returns the type that an allocator allocates. gcc may list it only for a base of std::allocator.
func allocated(allocator *types.Type) *types.Type {
	for range types.MaxNesting {
		if allocator.Kind != types.Struct || len(allocator.Layout().Params) > 0 {
			break
		}
		allocator = firstBase(allocator)
	}
	return argument(allocator, 0)
}

// firstBase returns the first base of a class, or void. In libstdc++, that of a container's _M_impl is the allocator.
func firstBase(t *types.Type) *types.Type {
	if members := t.Layout().Members; len(members) > 0 && members[0].Base {
		return members[0].Type
	}
	return types.VoidType
}

// nodeTemplates are the types of the nodes.
var nodeTemplates = []string{
	"std::_Rb_tree_node<", "std::_List_node<", "std::_Fwd_list_node<", "std::__detail::_Hash_node<",
	"std::__cxx1998::_List_node<", "std::__cxx1998::_Fwd_list_node<", // under _GLIBCXX_DEBUG
	"std::__1::__tree_node<", "std::__1::__list_node<", "std::__1::__forward_list_node<", "std::__1::__hash_node<",
}

// libcxxAllocator returns the type of an allocator that is a member, or in libc++ 14 the second of a compressed pair.
func (l *layout) libcxxAllocator(x lang.Operand, member, pair string) *types.Type {
	if allocator, ok := memberAt(x, member); ok {
		return allocator.Type
	}
	return argument(l.member(x, pair).Type, 1)
}

// isMap reports whether a container has keys, and keysRepeat whether two of them may be equal.
func isMap(x lang.Operand) (ok, keysRepeat bool) {
	template, _, _ := strings.Cut(x.Type.Tag, "<")
	return strings.HasSuffix(template, "map"), strings.HasSuffix(template, "multimap")
}

// element returns the element in the node at an address.
//
// Heuristic: nodes without a type. A compiler may only declare the type of the nodes. The element then follows the links
// directly, unless its alignment asks for padding. DWARF does not give that alignment, but it divides the element's size.
// An element whose size leaves room for doubt is not read.
func (l *layout) element(n nodes, node plan.Expr) lang.Operand {
	typed := lang.InMemory(allocated(n.allocator), node)
	if x, ok := memberAt(typed, "_M_storage", "__value_"); ok && typed.Is(nodeTemplates...) {
		// libc++ 14 wraps the pair of a map in a struct.
		if x = stored(x); x.Is("std::__1::__value_type<", "std::__1::__hash_value_type<") {
			return l.member(x, "__cc", "__cc_")
		}
		return x
	}
	t := argument(l.object.Type, 0)
	if ok, _ := isMap(l.object); ok {
		t = allocated(argument(l.object.Type, len(l.object.Type.Layout().Params)-1))
	}
	offset := int64(n.linkWords * l.object.Type.WordSize)
	l.require(offset > 0 && t.Size > 0 && t.Size%(2*offset) != 0)
	return lang.InMemory(t, plan.Plus(node, offset))
}

// ofNodes completes a collection whose loop has a cursor at each node in turn.
func (l *layout) ofNodes(c lang.Collection, n nodes, node plan.Cursor) lang.View {
	c.Value, c.Identity, c.Loop.Shared = l.element(n, node), node, true
	if ok, keysRepeat := isMap(l.object); ok {
		c.Key, c.KeysRepeat, c.Value = new(l.member(c.Value, "first")), keysRepeat, l.member(c.Value, "second")
	}
	if l.require(c.Value.Type.Kind != types.Void); !l.unknown {
		l.elem = c.Value.Type
	}
	return l.view(c)
}

// until returns the condition of a loop that follows links to a sentinel, and so should never meet a null pointer.
func until(node, sentinel plan.Expr) plan.Expr {
	return intact(plan.Combine(plan.LeU, plan.Const(plan.NullPage), node), plan.Combine(plan.Ne, node, sentinel))
}
