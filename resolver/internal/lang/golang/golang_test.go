package golang_test

import (
	"reflect"
	"testing"

	"probescript/internal/addr"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/types"
)

func goStruct(name string, kind reflect.Kind, members ...types.Member) *types.Type {
	t := ct.Struct(types.Go, name, members...)
	t.GoKind = kind
	return t
}

var str = goStruct("string", reflect.String, ct.Field("str", ct.Ptr(ct.Byte)), ct.Field("len", ct.Long))

func TestString(t *testing.T) {
	members := []types.Member{ct.Field("str", ct.Ptr(ct.Byte)), ct.Field("len", ct.Long)}
	object := ct.Words(ct.Heap, 2)
	ct.Run(t, []ct.Case{
		{Name: "string", Type: str, Object: object, Heap: "hello", Want: `"he"`},
		{Name: "empty", Type: str, Want: `""`},
		{Name: "named type", Type: goStruct("main.Name", reflect.String, members...), Object: object, Heap: "hello", Want: `"he"`},
		{Name: "struct with the same fields", Type: goStruct("main.T", reflect.Struct, members...), Object: object, Want: "{str=0x20000, len=2}"},
		{Name: "unknown layout", Type: goStruct("string", reflect.String, ct.Field("n", ct.Long)), Want: "{n=0}"},
	})
}

func TestSlice(t *testing.T) {
	of := func(elem *types.Type) *types.Type {
		return goStruct("[]T", reflect.Slice, ct.Field("array", ct.Ptr(elem)), ct.Field("len", ct.Long), ct.Field("cap", ct.Long))
	}
	ct.Run(t, []ct.Case{
		{Name: "ends at its length", Type: of(ct.Long), Object: ct.Words(ct.Heap, 2, 3), Heap: ct.Words(7, 8, 9), Want: "{7, 8}"},
		{Name: "nil", Type: of(ct.Long), Want: "{}"},
		{Name: "of strings", Type: of(str), Object: ct.Words(ct.Heap, 1, 1), Heap: ct.Words(ct.Heap+16, 2) + "hi", Want: `{"hi"}`},
		{Name: "unknown layout", Type: goStruct("[]T", reflect.Slice, ct.Field("n", ct.Long)), Want: "{n=0}"},
	})
}

func TestInterface(t *testing.T) {
	word := ct.Ptr(types.VoidType)
	errorWith := func(itabField string) *types.Type {
		itab := goStruct("itab", reflect.Struct, ct.Field("inter", word), ct.Field(itabField, word))
		return goStruct("runtime.iface", reflect.Struct, ct.Field("tab", ct.Ptr(itab)), ct.Field("data", word)).Renamed("error")
	}
	empty, err := goStruct("runtime.eface", reflect.Struct, ct.Field("_type", word), ct.Field("data", word)), errorWith("Type")
	const isInt, isPointer, isString, isLeaf, isWrapper = 1, 2, 3, 4, 5
	descriptors := map[addr.Link]*types.Type{
		isInt: ct.Long.Renamed("int"), isPointer: ct.Ptr(ct.Long).Renamed("*int"), isString: str,
		isLeaf:    ct.Ptr(goStruct("leaf", reflect.Struct, ct.Field("s", str))).Renamed("*leaf"),
		isWrapper: ct.Ptr(goStruct("wrapper", reflect.Struct, ct.Field("msg", str), ct.Field("err", err))).Renamed("*wrapper"),
	}
	// The object page holds the interface, two itabs and the text. The heap holds a leaf, and a wrapper around it.
	const leafTab, wrapperTab, text = ct.Object + 16, ct.Object + 32, ct.Object + 48
	object := func(first, data uint64) string { return ct.Words(first, data, 0, isLeaf, 0, isWrapper) + "eof" }
	heap := ct.Words(text, 3, text, 1, leafTab, ct.Heap)
	cases := []ct.Case{
		{Name: "nil", Type: empty, Want: "<null>"},
		{Name: "indirect", Type: empty, Object: object(isInt, ct.Heap+8), Want: `{type="int", value=3}`},
		{Name: "direct", Type: empty, Object: object(isPointer, ct.Heap), Want: `{type="*int", value=0x20000}`},
		{Name: "string", Type: empty, Object: object(isString, ct.Heap), Want: `{type="string", value="eof"}`},
		{Name: "unknown descriptor", Type: empty, Object: object(9, ct.Heap), Want: "<unsupported>"},
		{Name: "pointer to a struct", Type: err, Object: object(leafTab, ct.Heap), Want: `{type="*leaf", value={s="eof"}}`},
		{Name: "older itab", Type: errorWith("_type"), Object: object(leafTab, ct.Heap), Want: `{type="*leaf", value={s="eof"}}`},
		{Name: "wrapped error", Type: err, Object: object(wrapperTab, ct.Heap+16), Want: `{type="*wrapper", value={msg="e", err={type="*leaf", value={s="eof"}}}}`},
		{Name: "unknown itab", Type: errorWith("other"), Object: object(leafTab, ct.Heap), Want: "<unsupported>"},
		{Name: "unknown layout", Type: goStruct("runtime.eface", reflect.Struct, ct.Field("n", ct.Long)), Want: "<unsupported>"},
	}
	for i := range cases {
		cases[i].Heap, cases[i].Descriptors = heap, descriptors
	}
	ct.Run(t, cases)
}
