package rust_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/lang/rust"
	"probescript/resolver/internal/types"
)

func rustStruct(name string, members ...types.Member) *types.Type {
	return ct.Struct(types.Rust, name, members...)
}

var (
	// two is a pointer and a length of 2.
	two  = ct.Words(ct.Heap, 2)
	heap = ct.Words(7, 8, 9)
)

func TestVecAndString(t *testing.T) {
	vec := func(params ...*types.Type) *types.Type {
		buf := ct.Field("buf", rustStruct("RawVec", ct.Field("pointer", ct.Ptr(ct.Byte))))
		layout := types.Layout{Members: []types.Member{buf, {Name: "len", Type: ct.Size, Bit: 64}}, Params: params}
		return ct.StructWith(types.Rust, "alloc::vec::Vec<T, A>", 16, layout)
	}
	ct.Run(t, []ct.Case{
		{Name: "Vec", Type: vec(ct.Long), Object: two, Heap: heap, Want: "{7, 8}"},
		{Name: "Vec without a type argument", Type: vec(), Object: two, Want: "{buf={pointer=0x20000}, len=2}"},
		{Name: "String", Type: rustStruct("alloc::string::String", ct.Field("vec", vec(ct.Byte))), Object: two, Heap: "hello", Want: `"he"`},
		{Name: "String of an unknown layout", Type: rustStruct("alloc::string::String", ct.Field("n", ct.Long)), Want: "{n=0}"},
	})
}

func TestSlices(t *testing.T) {
	fat := func(name string, elem *types.Type) *types.Type {
		return rustStruct(name, ct.Field("data_ptr", ct.Ptr(elem)), ct.Field("length", ct.Size))
	}
	cases := []ct.Case{{Name: "another struct", Type: fat("app::Span", ct.Long), Object: two, Want: "{data_ptr=0x20000, length=2}"}}
	for _, name := range []string{"&str", "&mut str", "&std::path::Path", "&std::ffi::os_str::OsStr", "alloc::boxed::Box<str, A>"} {
		cases = append(cases, ct.Case{Name: name, Type: fat(name, ct.Byte), Object: two, Heap: "hello", Want: `"he"`})
	}
	for _, name := range []string{"&[i64]", "&mut [i64]", "alloc::boxed::Box<[i64], A>"} {
		cases = append(cases, ct.Case{Name: name, Type: fat(name, ct.Long), Object: two, Heap: heap, Want: "{7, 8}"})
	}
	ct.Run(t, cases)
}

func TestIsBox(t *testing.T) {
	for name, want := range map[string]bool{"alloc::boxed::Box<i64, alloc::alloc::Global>": true, "*const alloc::boxed::Box<i64, A>": false} {
		if rust.IsBox(name) != want {
			t.Errorf("IsBox(%q) is not %v", name, want)
		}
	}
}

func TestPointers(t *testing.T) {
	counted := func(name, field string) *types.Type {
		block := rustStruct("Inner", ct.Field("strong", ct.Size), ct.Field("weak", ct.Size), ct.Field(field, ct.Long))
		return rustStruct(name, ct.Field("ptr", rustStruct("NonNull", ct.Field("pointer", ct.Ptr(block)))))
	}
	pointer := ct.Field("pointer", ct.Ptr(ct.Long))
	ct.Run(t, []ct.Case{
		{Name: "NonNull", Type: rustStruct("core::ptr::non_null::NonNull<i64>", pointer), Object: two, Heap: heap, Expr: "*x", Want: "7"},
		{Name: "NonNull with a length", Type: rustStruct("core::ptr::non_null::NonNull<[i64]>", pointer, ct.Field("n", ct.Size)), Object: two, Want: "{pointer=0x20000, n=2}"},
		{Name: "Rc", Type: counted("alloc::rc::Rc<i64, A>", "value"), Object: two, Heap: heap, Expr: "*x", Want: "9"},
		{Name: "Arc", Type: counted("alloc::sync::Arc<i64, A>", "data"), Object: two, Want: "0x20010"},
		{Name: "Arc of an unknown layout", Type: counted("alloc::sync::Arc<i64, A>", "other"), Object: two, Want: "{ptr={pointer=0x20000}}"},
	})
}

func TestWrappers(t *testing.T) {
	value := ct.Field("value", ct.Long)
	cell := rustStruct("core::cell::Cell<i64>", ct.Field("value", rustStruct("core::cell::UnsafeCell<i64>", value)))
	ct.Run(t, []ct.Case{
		{Name: "Cell", Type: cell, Object: heap, Want: "7"},
		{Name: "array of Cell", Type: types.ArrayOf(cell, 2), Object: heap, Want: "{7, 8}"},
		{Name: "NonZero", Type: rustStruct("core::num::nonzero::NonZero<i64>", value), Object: heap, Want: "7"},
		{Name: "atomic", Type: rustStruct("core::sync::atomic::AtomicI64", value), Object: heap, Want: "7"},
		{Name: "unknown layout", Type: rustStruct("core::cell::Cell<i64>", value, ct.Field("n", ct.Long)), Object: heap, Want: "{value=7, n=8}"},
		{Name: "another struct", Type: rustStruct("app::Id", value), Object: heap, Want: "{value=7}"},
	})
}
