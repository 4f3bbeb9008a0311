package cxx_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

func class(name string, members ...types.Member) *types.Type {
	return ct.Struct(types.C, name, members...)
}

func TestVector(t *testing.T) {
	impl := class("impl", ct.Field("_M_start", ct.Ptr(ct.Long)), ct.Field("_M_finish", ct.Ptr(ct.Long)))
	gnu := class("std::vector<long, std::allocator<long> >", ct.Field("_M_impl", impl))
	llvm := class("std::__1::vector<long, A>", ct.Field("__begin_", ct.Ptr(ct.Long)), ct.Field("__end_", ct.Ptr(ct.Long)))
	debug := class("std::__debug::vector<long, A>", ct.Field("_M_version", ct.Long),
		types.Member{Type: class("std::__cxx1998::vector<long, A>", ct.Field("_M_impl", impl)), Base: true, Bit: 64})
	two, heap := ct.Words(ct.Heap, ct.Heap+16), ct.Words(7, 8, 9)
	const asMembers = "{_M_impl={_M_start=0x20000, _M_finish=0x20010}}"
	ct.Run(t, []ct.Case{
		{Name: "libstdc++", Type: gnu, Object: two, Heap: heap, Want: "{7, 8}"},
		{Name: "libc++", Type: llvm, Object: two, Heap: heap, Want: "{7, 8}"},
		{Name: "debug mode", Type: debug, Object: ct.Words(1) + two, Heap: heap, Want: "{7, 8}"},
		{Name: "empty", Type: gnu, Want: "{}"},
		{Name: "index", Type: gnu, Object: two, Heap: heap, Expr: "x[1]", Want: "8"},
		{Name: "index past the end", Type: gnu, Object: two, Heap: heap, Expr: "x[2]", Want: "<unreadable>"},
		{Name: "of bool, with an unknown layout", Type: class("std::vector<bool, A>", ct.Field("_M_impl", impl)), Object: two, Want: "<unsupported>"},
		{Name: "nested type", Type: class("std::vector<long, A>::guard", ct.Field("_M_impl", impl)), Object: two, Want: asMembers},
		{Name: "unknown layout", Type: class("std::vector<long, A>", ct.Field("n", ct.Long)), Object: ct.Words(2), Want: "{n=2}"},
	})
}

func TestArray(t *testing.T) {
	elems := types.ArrayOf(ct.Long, 2)
	ct.Run(t, []ct.Case{
		{Name: "libstdc++", Type: class("std::array<long, 2>", ct.Field("_M_elems", elems)), Object: ct.Words(7, 8), Want: "{7, 8}"},
		{Name: "libc++", Type: class("std::__1::array<long, 2>", ct.Field("__elems_", elems)), Object: ct.Words(7, 8), Want: "{7, 8}"},
		{Name: "empty", Type: class("std::__1::array<long, 0UL>", ct.Field("__elems_", types.ArrayOf(ct.Char, 8))), Object: "garbage!", Want: "{}"},
		{Name: "unknown layout", Type: class("std::array<long, 2>", ct.Field("a", elems)), Object: ct.Words(7, 8), Want: "{a={7, 8}}"},
	})
}

func TestString(t *testing.T) {
	const name = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
	gnu := class(name, ct.Field("_M_dataplus", class("hider", ct.Field("_M_p", ct.Ptr(ct.Char)))), ct.Field("_M_string_length", ct.Size))
	declared := func(name string) *types.Type {
		return ct.StructWith(types.C, name, types.Unknown, types.Layout{Incomplete: true})
	}
	libcxx := func(short ...types.Member) *types.Type {
		short = append(short, types.Member{Name: "__data_", Type: types.ArrayOf(ct.Char, 23), Bit: 8})
		long := class("long", ct.Field("__cap_", ct.Size), ct.Field("__size_", ct.Size), ct.Field("__data_", ct.Ptr(ct.Char)))
		union := types.Layout{Members: []types.Member{ct.Field("__s", types.StructOf("short", 24, short...)), ct.Field("__l", long)}}
		return ct.StructWith(types.C, "std::__1::basic_string<char, T, A>", 24, union)
	}
	recent := libcxx(types.Member{Name: "__is_long_", Type: ct.Byte, Bits: 1}, types.Member{Name: "__size_", Type: ct.Byte, Bit: 1, Bits: 7})
	release14 := libcxx(ct.Field("__size_", ct.Byte))
	const short = "\x04hi!" // twice the length, with the flag clear
	long := ct.Words(33, 5, ct.Heap)
	ct.Run(t, []ct.Case{
		{Name: "libstdc++", Type: gnu, Object: ct.Words(ct.Heap, 3), Heap: "a\x00bc", Want: `"a\x00b"`},
		{Name: "only declared", Type: declared(name), Object: ct.Words(ct.Heap, 5), Heap: "hello!", Want: `"hello"`},
		{Name: "only declared, with another allocator", Type: declared("std::__cxx11::basic_string<char, T, pool>"), Want: "<unsupported>"},
		{Name: "libc++ short", Type: recent, Object: short, Want: `"hi"`},
		{Name: "libc++ long", Type: recent, Object: long, Heap: "hello!", Want: `"hello"`},
		{Name: "libc++ 14 short", Type: release14, Object: short, Want: `"hi"`},
		{Name: "libc++ 14 long", Type: release14, Object: long, Heap: "hello!", Want: `"hello"`},
		{Name: "libc++ outside memory", Type: recent, Loc: loc.Constant([]byte(long)), Want: "<optimized_out>"},
		{Name: "unknown layout", Type: class("std::__1::basic_string<char, T, A>", ct.Field("n", ct.Long)), Want: "{n=0}"},
	})
}

func TestStringView(t *testing.T) {
	view := func(name, pointer, length string) *types.Type {
		return class(name, ct.Field(pointer, ct.Ptr(ct.Char)), ct.Field(length, ct.Size))
	}
	const gnu, llvm = "std::basic_string_view<char, T>", "std::__1::basic_string_view<char, T>"
	object := ct.Words(ct.Heap, 2)
	ct.Run(t, []ct.Case{
		{Name: "libstdc++", Type: view(gnu, "_M_str", "_M_len"), Object: object, Heap: "hello", Want: `"he"`},
		{Name: "libc++", Type: view(llvm, "__data_", "__size_"), Object: object, Heap: "hello", Want: `"he"`},
		{Name: "libc++ 14", Type: view(llvm, "__data", "__size"), Object: object, Heap: "hello", Want: `"he"`},
		{Name: "unknown layout", Type: view(gnu, "p", "n"), Object: object, Heap: "hello", Want: `{p="hello", n=2}`},
	})
}

func TestSmartPointer(t *testing.T) {
	raw := ct.Ptr(class("point", ct.Field("n", ct.Long)))
	holding := func(name, member string) *types.Type { return class(name, ct.Field(member, raw)) }
	pair := class("std::__1::__compressed_pair<point *, D>", ct.Field("", holding("first", "__value_")))
	object, heap := ct.Words(ct.Heap), ct.Words(7)
	ct.Run(t, []ct.Case{
		{Name: "shown as a pointer", Type: holding("std::shared_ptr<point>", "_M_ptr"), Object: object, Want: "0x20000"},
		{Name: "weak_ptr", Type: holding("std::weak_ptr<point>", "_M_ptr"), Object: object, Heap: heap, Expr: "*x", Want: "{n=7}"},
		{Name: "unique_ptr", Type: holding("std::unique_ptr<point, D>", "_M_head_impl"), Object: object, Heap: heap, Expr: "x->n", Want: "7"},
		{Name: "null", Type: holding("std::unique_ptr<point, D>", "_M_head_impl"), Expr: "x->n", Want: "<null>"},
		{Name: "libc++", Type: holding("std::__1::shared_ptr<point>", "__ptr_"), Object: object, Heap: heap, Expr: "x[0].n", Want: "7"},
		{Name: "libc++ 14", Type: class("std::__1::unique_ptr<point, D>", ct.Field("__ptr_", pair)), Object: object, Heap: heap, Expr: "x->n", Want: "7"},
		{Name: "unknown layout", Type: holding("std::shared_ptr<point>", "p"), Object: object, Want: "{p=0x20000}"},
	})
}

func TestOldString(t *testing.T) {
	const name = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
	described := class(name, ct.Field("_M_dataplus", class("hider", ct.Field("_M_p", ct.Ptr(ct.Char)))))
	declared := ct.StructWith(types.C, name, types.Unknown, types.Layout{Incomplete: true})
	object, heap := ct.Words(ct.Heap+24), ct.Words(2, 8, 0)+"hi there"
	ct.Run(t, []ct.Case{
		{Name: "described", Type: described, Object: object, Heap: heap, Want: `"hi"`},
		{Name: "declared", Type: declared, Object: object, Heap: heap, Want: `"hi"`},
		{Name: "not constructed", Type: described, Object: ct.Words(0), Want: "<null>"},
	})
}
