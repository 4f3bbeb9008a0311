package cxx_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

var link = ct.Ptr(types.VoidType)

// instance returns a class whose template's first argument is elem.
func instance(name string, elem *types.Type, members ...types.Member) *types.Type {
	t := class(name, members...)
	t.Layout().Params = []*types.Type{elem}
	return t
}

// These containers have no type for their nodes, as where a compiler only declares it.

func TestList(t *testing.T) {
	sentinel := class("header", ct.Field("_M_next", link), ct.Field("_M_prev", link), ct.Field("_M_size", ct.Size))
	list := instance("std::__cxx11::list<long, A>", ct.Long, ct.Field("_M_impl", class("impl", ct.Field("_M_node", sentinel))))
	const a, b, end = ct.Heap, ct.Heap + 24, ct.Object
	two, nodes := ct.Words(a, b, 2), ct.Words(b, end, 7, end, a, 8)
	ct.Run(t, []ct.Case{
		{Name: "two", Type: list, Object: two, Heap: nodes, Want: "{7, 8}"},
		{Name: "empty", Type: list, Object: ct.Words(end, end, 0), Want: "{}"},
		{Name: "not constructed", Type: list, Want: "<unreadable>"},
		{Name: "too short for its count", Type: list, Object: ct.Words(a, b, 3), Heap: nodes, Want: "<unreadable>"},
		{Name: "too long for its count", Type: list, Object: ct.Words(a, b, 1), Heap: nodes, Want: "<unreadable>"},
		{Name: "half unlinked", Type: list, Object: two, Heap: ct.Words(b, end, 7, end, end, 8), Want: "<unreadable>"},
		{Name: "outside memory", Type: list, Loc: loc.Constant([]byte(two)), Want: "<optimized_out>"},
		{Name: "unknown layout", Type: instance("std::__cxx11::list<long, A>", ct.Long, ct.Field("n", ct.Long)), Want: "<unsupported>"},
		{Name: "raw", Type: list, Object: two, Expr: "x:raw", Want: "{_M_impl={_M_node={_M_next=0x20000, _M_prev=0x20018, _M_size=2}}}"},
	})
}

func TestForwardList(t *testing.T) {
	of := func(elem *types.Type) *types.Type {
		head := class("head", ct.Field("_M_next", link))
		return instance("std::forward_list<T, A>", elem, ct.Field("_M_impl", class("impl", ct.Field("_M_head", head))))
	}
	const a, b = ct.Heap, ct.Heap + 16
	ct.Run(t, []ct.Case{
		{Name: "two", Type: of(ct.Long), Object: ct.Words(a), Heap: ct.Words(b, 7, 0, 8), Want: "{7, 8}"},
		{Name: "cycle", Type: of(ct.Long), Object: ct.Words(a), Heap: ct.Words(b, 7, a, 8), Want: "{7, 8, ...}"},
		{Name: "length of a cycle", Type: of(ct.Long), Object: ct.Words(a), Heap: ct.Words(b, 7, a, 8), Expr: "$len(x)", Want: "<truncated>"},
		{Name: "wild link", Type: of(ct.Long), Object: ct.Words(a), Heap: ct.Words(0x20, 7), Want: "<unreadable>"},
		{Name: "alignment in doubt", Type: of(types.ArrayOf(ct.Long, 2)), Object: ct.Words(a), Want: "<unsupported>"},
	})
}

func TestTree(t *testing.T) {
	header := class("base", ct.Field("_M_color", ct.Long), ct.Field("_M_parent", link), ct.Field("_M_left", link), ct.Field("_M_right", link))
	impl := class("impl", ct.Field("_M_header", header), ct.Field("_M_node_count", ct.Size))
	set := instance("std::set<long, L, A>", ct.Long, ct.Field("_M_t", class("tree", ct.Field("_M_impl", impl))))
	const root, left, right = ct.Heap, ct.Heap + 40, ct.Heap + 80
	three := ct.Words(0, root, left, right, 3)
	nodes := func(leftOfRoot, rightOfRight uint64) string {
		return ct.Words(1, ct.Object, leftOfRoot, right, 8, 0, root, 0, 0, 7, 0, root, 0, rightOfRight, 9)
	}
	ct.Run(t, []ct.Case{
		{Name: "three", Type: set, Object: three, Heap: nodes(left, 0), Want: "{7, 8, 9}"},
		{Name: "unlinked", Type: set, Object: three, Heap: nodes(0, 0), Want: "<unreadable>"},
		{Name: "cycle", Type: set, Object: three, Heap: nodes(left, root), Want: "<unreadable>"},
	})
}
