package capture_test

import (
	"math"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// in returns a copy of a type in another language.
func in(language types.Language, t *types.Type) *types.Type {
	copied := *t
	copied.Lang = language
	return &copied
}

const di arch.Reg = 5

func TestStructHack(t *testing.T) {
	one, object := types.ArrayOf(ct.Long, 1), ct.Words(7, 8, 9)
	ct.Run(t, []ct.Case{
		{Name: "index past one", Type: one, Object: object, Expr: "x[2]", Want: "9"},
		{Name: "slice past one", Type: one, Object: object, Expr: "x[:3]", Want: "{7, 8, 9}"},
		{Name: "index past none", Type: types.ArrayOf(ct.Long, 0), Object: object, Expr: "x[2]", Want: "9"},
		{Name: "index past two", Type: types.ArrayOf(ct.Long, 2), Object: object, Expr: "x[2]", Want: "error: is outside"},
		{Name: "slice past two", Type: types.ArrayOf(ct.Long, 2), Object: object, Expr: "x[:3]", Want: "{7, 8}"},
		{Name: "index past one in Go", Type: in(types.Go, one), Object: object, Expr: "x[2]", Want: "error: is outside"},
		{Name: "none in Go", Type: in(types.Go, types.ArrayOf(ct.Long, 0)), Want: "{}"},
	})
}

func TestErrorResultsAsLengths(t *testing.T) {
	buffer, object := ct.Ptr(ct.Char), ct.Words(ct.Heap, math.MaxUint64)
	length := func(t *types.Type) map[string]lang.Operand {
		return map[string]lang.Operand{"n": lang.InMemory(t, plan.Const(ct.Object+8))}
	}
	ct.Run(t, []ct.Case{
		{Name: "signed", Type: buffer, Object: object, Heap: "abc", Vars: length(ct.Long), Expr: "x[:n]", Want: `""`},
		{Name: "unsigned", Type: buffer, Object: object, Heap: strings.Repeat("a", 99), Vars: length(ct.Size), Expr: "x[:n]", Want: `"` + strings.Repeat("a", 64) + `"...`},
		{Name: "negative register", Type: buffer, Object: object, Heap: "abc", Regs: map[arch.Reg]uint64{di: math.MaxUint64}, Expr: "x[:%di]", Want: `""`},
		{Name: "positive register", Type: buffer, Object: object, Heap: "abc", Regs: map[arch.Reg]uint64{di: 2}, Expr: "x[:%di]", Want: `"ab"`},
	})
}

func TestPointersToArrays(t *testing.T) {
	pointer, object, heap := ct.Ptr(types.ArrayOf(ct.Long, 2)), ct.Words(ct.Heap), ct.Words(6, 7, 8, 9)
	ct.Run(t, []ct.Case{
		{Name: "C", Type: pointer, Object: object, Heap: heap, Expr: "x[1]", Want: "{8, 9}"},
		{Name: "Go", Type: in(types.Go, pointer), Object: object, Heap: heap, Expr: "x[1]", Want: "7"},
	})
}

func TestUntypedWords(t *testing.T) {
	object, heap := ct.Words(ct.Heap), ct.Words(7, 8)
	ct.Run(t, []ct.Case{
		{Name: "index", Type: types.Raw(8), Object: object, Heap: heap, Expr: "x[1]", Want: "8"},
		{Name: "dereference", Type: types.Raw(8), Object: object, Heap: heap, Expr: "*x", Want: "7"},
		{Name: "index in Go", Type: in(types.Go, types.Raw(8)), Object: object, Heap: heap, Expr: "x[1]", Want: "<unsupported>"},
		{Name: "typed integer", Type: ct.Size, Expr: "x[1]", Want: "error: cannot be indexed"},
	})
}

func TestTerminatedStrings(t *testing.T) {
	const text = "a\x00b"
	bytes := types.ArrayOf(ct.Byte, 3)
	ct.Run(t, []ct.Case{
		{Name: "integer", Type: ct.Long, Object: ct.Words(ct.Heap), Heap: text, Expr: "x:string", Want: `"a"`},
		{Name: "C array", Type: bytes, Object: text, Expr: "x:string", Want: `"a"`},
		{Name: "Go array", Type: in(types.Go, bytes), Object: text, Expr: "x:string", Want: `"a\x00b"`},
		{Name: "slice", Type: bytes, Object: text, Expr: "x[:3]:string", Want: `"a\x00b"`},
	})
}
