package capture_test

import (
	"reflect"
	"strings"
	"testing"

	"probescript/internal/addr"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

func TestSpeculativeCapture(t *testing.T) {
	word := ct.Ptr(types.VoidType)
	empty := ct.Struct(types.Go, "runtime.eface", ct.Field("_type", word), ct.Field("data", word))
	holding := func(t *types.Type) map[addr.Link]*types.Type { return map[addr.Link]*types.Type{1: t.Renamed("T")} }
	str := ct.Struct(types.Go, "string", ct.Field("str", ct.Ptr(ct.Byte)), ct.Field("len", ct.Long))
	str.GoKind = reflect.String
	spread := types.StructOf("T", 72, types.Member{Name: "near", Type: ct.Long, Bit: 8 * 56}, types.Member{Name: "far", Type: ct.Long, Bit: 8 * 64})
	three := ct.Struct(types.Go, "T", ct.Field("a", str), ct.Field("b", str), ct.Field("c", str))
	const text, lastWord = ct.Object + 16, ct.PageSize - 8
	object := ct.Words(1, ct.Heap) + "abc"
	ct.Run(t, []ct.Case{
		{Name: "the type of one that is optimized out", Type: empty, Loc: loc.Nowhere(loc.OptimizedOut("it is gone")), Expr: "$type(x)", Want: "<optimized_out>"},
		{Name: "the first 64 bytes", Type: empty, Descriptors: holding(spread), Object: object, Heap: strings.Repeat(ct.Words(7), 9), Want: `{type="T", value={near=7, far=<unsupported>}}`},
		{Name: "two leading strings", Type: empty, Descriptors: holding(three), Object: object, Heap: ct.Words(text, 1, text, 2, text, 3), Want: `{type="T", value={a="a", b="ab", c=<unsupported>}}`},
		{Name: "at the end of a mapping", Type: empty, Descriptors: holding(ct.Long), Object: ct.Words(1, ct.Heap+lastWord), Heap: strings.Repeat("\x00", lastWord) + ct.Words(7), Want: `{type="T", value=7}`},
	})
}
