package capture_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

func TestCastsBetweenBases(t *testing.T) {
	base := func(t *types.Type) types.Member { return types.Member{Type: t, Base: true} }
	first, second := ct.Struct(types.C, "A", ct.Field("a", ct.Long)), ct.Struct(types.C, "B", ct.Field("b", ct.Long))
	derived := ct.Struct(types.C, "D", base(first), base(second))
	twice := ct.Struct(types.C, "T", base(derived), base(ct.Struct(types.C, "E", base(second))))
	named, heap := map[string]lang.Operand{"B": {Type: second}, "D": {Type: derived}}, ct.Words(7, 8)
	ct.Run(t, []ct.Case{
		{Name: "up", Type: ct.Ptr(derived), Object: ct.Words(ct.Heap), Heap: heap, Vars: named, Expr: "((B *)x)->b", Want: "8"},
		{Name: "down", Type: ct.Ptr(second), Object: ct.Words(ct.Heap + 8), Heap: heap, Vars: named, Expr: "((D *)x)->a", Want: "7"},
		{Name: "null", Type: ct.Ptr(derived), Vars: named, Expr: "(B *)x", Want: "0x0"},
		{Name: "ambiguous", Type: ct.Ptr(twice), Vars: named, Expr: "(B *)x", Want: "error: more than once"},
	})
}
