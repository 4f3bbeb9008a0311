package capture_test

import (
	"math"
	"testing"

	"probescript/internal/arch"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

var optimizedOut = loc.Nowhere(loc.OptimizedOut("gone"))

func TestZeroSizedValues(t *testing.T) {
	ct.Run(t, []ct.Case{
		{Name: "no bytes", Type: ct.Struct(types.Rust, "()"), Loc: optimizedOut, Want: "{}"},
		{Name: "some bytes", Type: ct.Struct(types.Rust, "T", ct.Field("n", ct.Long)), Loc: optimizedOut, Want: "<optimized_out>"},
	})
}

func TestCStrings(t *testing.T) {
	ct.Run(t, []ct.Case{
		{Name: "char", Type: ct.Ptr(ct.Char), Object: ct.Words(ct.Heap), Heap: "hi", Want: `"hi"`},
		{Name: "unsigned char", Type: ct.Ptr(ct.Byte), Object: ct.Words(ct.Heap), Heap: "hi", Want: "0x20000"},
		{Name: "address of a char", Type: ct.Char, Object: "hi", Expr: "&x", Want: "0x10000"},
	})
}

func TestLimitedDebugInformation(t *testing.T) {
	declared := func(name string) *types.Type {
		return referenceTo(types.C, ct.StructWith(types.C, name, types.Unknown, types.Layout{Incomplete: true}))
	}
	function := types.Described("void ()", types.Type{Kind: types.Opaque}, nil, nil)
	object, heap := ct.Words(ct.Heap), ct.Words(ct.Heap+16, 2)+"hi"
	ct.Run(t, []ct.Case{
		{Name: "declared class", Type: declared("Widget"), Object: object, Want: "0x20000"},
		{Name: "function", Type: referenceTo(types.C, function), Object: object, Want: "0x20000"},
		{Name: "declared string", Type: declared("std::__cxx11::basic_string<char, T, std::allocator<char> >"), Object: object, Heap: heap, Want: `"hi"`},
	})
}

func TestX87Results(t *testing.T) {
	longDouble := types.Described("long double", types.Type{Kind: types.Float, Size: 16, Extended: true}, nil, nil)
	ct.Run(t, []ct.Case{
		{Name: "in st0", Type: longDouble, Loc: loc.Register(arch.AMD64, arch.ST0Double), Regs: map[arch.Reg]uint64{arch.ST0Double: math.Float64bits(1.5)}, Want: "1.5"},
		{Name: "in memory", Type: longDouble, Object: ct.Words(3<<62, 16383), Want: "1.5"},
	})
}

func TestReferenceCyclesEnd(t *testing.T) {
	node := ct.StructWith(types.C, "node", 8, types.Layout{})
	node.Layout().Members = []types.Member{ct.Field("next", referenceTo(types.C, node))}
	ct.Run(t, []ct.Case{
		{Name: "four are followed", Type: node, Object: ct.Words(ct.Object), Want: "{next={next={next={next={next=0x10000}}}}}"},
	})
}
