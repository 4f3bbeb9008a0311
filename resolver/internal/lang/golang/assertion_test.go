package golang_test

import (
	"reflect"
	"testing"

	"probescript/internal/addr"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/types"
)

func TestAssertion(t *testing.T) {
	word := ct.Ptr(types.VoidType)
	empty := goStruct("runtime.eface", reflect.Struct, ct.Field("_type", word), ct.Field("data", word))
	descriptors := map[addr.Link]*types.Type{
		1: ct.Long.Renamed("text/template.T"), 2: ct.Long.Renamed("html/template.T"),
		3: ct.Long.Renamed("sync.N"), 4: ct.Long.Renamed("internal/sync.N"), 5: empty.Renamed("interface {}"),
	}
	cases := []ct.Case{
		{Name: "whole path", Object: ct.Words(1, ct.Heap), Expr: "x.(text/template.T)", Want: "7"},
		{Name: "same name in another package", Object: ct.Words(2, ct.Heap), Expr: "x.(text/template.T)", Want: "<absent>"},
		{Name: "a whole path wins", Object: ct.Words(4, ct.Heap), Expr: "x.(sync.N)", Want: "<absent>"},
		{Name: "ambiguous", Expr: "x.(template.T)", Want: "error: one of html/template.T, text/template.T"},
		{Name: "to an interface", Expr: "x.(any)", Want: "error: any is an interface"},
		{Name: "not of an interface", Expr: "x.data.(sync.N)", Want: "error: is not a Go interface"},
		{Name: "no type", Expr: "x.()", Want: "error: a type"},
		{Name: "unclosed", Expr: "x.(sync.N", Want: `error: ")" should follow`},
	}
	for i := range cases {
		cases[i].Type, cases[i].Heap, cases[i].Descriptors = empty, ct.Words(7), descriptors
	}
	ct.Run(t, cases)
}
