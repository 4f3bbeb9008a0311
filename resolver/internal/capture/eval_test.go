package capture_test

import (
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

func referenceTo(language types.Language, elem *types.Type) *types.Type {
	t := in(language, ct.Ptr(elem))
	t.Kind = types.Reference
	return t
}

func TestParametersBeforeTheirSpill(t *testing.T) {
	unspilled := loc.Value(plan.Reg(di), 64)
	unspilled.Home = plan.Const(ct.Object)
	regs, garbage := map[arch.Reg]uint64{di: 7}, ct.Words(99)
	zero := map[string]lang.Operand{"i": lang.InMemory(ct.Long, plan.Const(ct.Heap))}
	ct.Run(t, []ct.Case{
		{Name: "value", Type: ct.Long, Loc: unspilled, Regs: regs, Object: garbage, Want: "7"},
		{Name: "address", Type: ct.Long, Loc: unspilled, Expr: "&x", Want: "0x10000"},
		{Name: "through the address", Type: ct.Long, Loc: unspilled, Regs: regs, Object: garbage, Expr: "*&x", Want: "<optimized_out>"},
		{Name: "variable index", Type: types.ArrayOf(ct.Byte, 8), Loc: unspilled, Vars: zero, Expr: "x[i]", Want: "<optimized_out>"},
		{Name: "after the spill", Type: ct.Long, Object: ct.Words(7), Expr: "*&x", Want: "7"},
	})
}

func TestReferences(t *testing.T) {
	object, heap := ct.Words(ct.Heap), ct.Words(ct.Heap+8, 7)
	ct.Run(t, []ct.Case{
		{Name: "* in C++", Type: referenceTo(types.C, ct.Ptr(ct.Long)), Object: object, Heap: heap, Expr: "*x", Want: "7"},
		{Name: "* in Rust", Type: referenceTo(types.Rust, ct.Ptr(ct.Long)), Object: object, Heap: heap, Expr: "*x", Want: "0x20008"},
		{Name: "& in C++", Type: referenceTo(types.C, ct.Long), Object: object, Expr: "&x", Want: "0x20000"},
		{Name: "& in Rust", Type: referenceTo(types.Rust, ct.Long), Object: object, Expr: "&x", Want: "0x10000"},
	})
}
