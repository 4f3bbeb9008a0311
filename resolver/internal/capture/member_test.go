package capture_test

import (
	"testing"

	"probescript/internal/plan"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

func TestPackageQualifiedGlobals(t *testing.T) {
	vars := map[string]lang.Operand{"main.n": lang.InMemory(ct.Long, plan.Const(ct.Heap)), "x.n": lang.InMemory(ct.Long, plan.Const(ct.Heap))}
	ct.Run(t, []ct.Case{
		{Name: "global", Vars: vars, Heap: ct.Words(7), Expr: "main.n", Want: "7"},
		{Name: "member first", Type: ct.Struct(types.Go, "main.T", ct.Field("n", ct.Long)), Object: ct.Words(8), Vars: vars, Heap: ct.Words(7), Expr: "x.n", Want: "8"},
		{Name: "neither", Vars: vars, Expr: "main.m", Want: "error: no variable main"},
	})
}

func TestEmbeddedFields(t *testing.T) {
	inner := func(name string) *types.Type { return ct.Struct(types.Go, name, ct.Field("n", ct.Long)) }
	outer := func(members ...types.Member) *types.Type { return ct.Struct(types.Go, "main.T", members...) }
	a, b := ct.Field("A", inner("main.A")), ct.Field("B", inner("main.B"))
	ct.Run(t, []ct.Case{
		{Name: "by value", Type: outer(a), Object: ct.Words(7), Expr: "x.n", Want: "7"},
		{Name: "by pointer", Type: outer(ct.Field("A", ct.Ptr(a.Type))), Object: ct.Words(ct.Heap), Heap: ct.Words(8), Expr: "x.n", Want: "8"},
		{Name: "ordinary field", Type: outer(ct.Field("other", a.Type)), Expr: "x.n", Want: "error: has no member"},
		{Name: "ambiguous", Type: outer(a, b), Expr: "x.n", Want: "error: has no member"},
		{Name: "not Go", Type: in(types.C, outer(a)), Expr: "x.n", Want: "error: has no member"},
	})
}
