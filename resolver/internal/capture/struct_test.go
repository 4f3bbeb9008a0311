package capture_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/types"
)

func TestTupleFields(t *testing.T) {
	pair, object := ct.Struct(types.Rust, "(i64, i64)", ct.Field("__0", ct.Long), ct.Field("__1", ct.Long)), ct.Words(7, 8)
	ct.Run(t, []ct.Case{
		{Name: "whole", Type: pair, Object: object, Want: "{7, 8}"},
		{Name: "one field", Type: pair, Object: object, Expr: "x.1", Want: "8"},
		{Name: "named field", Type: ct.Struct(types.Rust, "T", ct.Field("__n", ct.Long)), Object: object, Want: "{__n=7}"},
		{Name: "not Rust", Type: in(types.C, pair), Object: object, Want: "{__0=7, __1=8}"},
	})
}

func TestStructs(t *testing.T) {
	class := ct.Struct(types.C, "C", types.Member{Name: "_vptr", Type: ct.Size, Artificial: true}, ct.Field("n", ct.Long))
	ct.Run(t, []ct.Case{
		{Name: "artificial member", Type: class, Object: ct.Words(1, 7), Want: "{n=7}"},
		{Name: "behind null", Type: ct.Ptr(class), Expr: "*x", Want: "<null>"},
	})
}
