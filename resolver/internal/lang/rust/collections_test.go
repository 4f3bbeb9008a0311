package rust_test

import (
	"testing"

	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// generic returns a struct that has one type argument.
func generic(name string, param *types.Type, members ...types.Member) *types.Type {
	plain := rustStruct(name, members...)
	return ct.StructWith(types.Rust, name, plain.Size, types.Layout{Members: plain.Layout().Members, Params: []*types.Type{param}})
}

var bytePointer = rustStruct("NonNull", ct.Field("pointer", ct.Ptr(ct.Byte)))

func TestHashMap(t *testing.T) {
	hashMap := func(inner string) *types.Type {
		pair := rustStruct("(i64, i64)", ct.Field("__0", ct.Long), ct.Field("__1", ct.Long))
		table := rustStruct(inner, ct.Field("ctrl", bytePointer), ct.Field("bucket_mask", ct.Size), ct.Field("items", ct.Size))
		return rustStruct("hashbrown::map::HashMap<i64, i64>", ct.Field("table", generic("hashbrown::raw::RawTable<T>", pair, ct.Field("table", table))))
	}
	m := hashMap("hashbrown::raw::RawTableInner")
	// Buckets 3 to 0, and their control bytes: full, deleted, empty and full. After the padding, those come again.
	const control = "\x11\x80\xff\x22\xff\xff\xff\xff"
	buckets := ct.Words(4, 40, 3, 30, 2, 20, 1, 10) + control + control
	header := func(items uint64) string { return ct.Words(ct.Heap+64, 3, items) }
	ct.Run(t, []ct.Case{
		{Name: "whole", Type: m, Object: header(2), Heap: buckets, Want: "{[1]=10, [4]=40}"},
		{Name: "deleted key", Type: m, Object: header(2), Heap: buckets, Expr: "x[2]", Want: "<absent>"},
		{Name: "too few", Type: m, Object: header(3), Heap: buckets, Want: "<unreadable>"},
		{Name: "too many", Type: m, Object: header(1), Heap: buckets, Want: "<unreadable>"},
		{Name: "no key in a damaged one", Type: m, Object: header(3), Heap: buckets, Expr: "x[2]", Want: "<unreadable>"},
		{Name: "optimized out", Type: m, Loc: loc.Constant([]byte(ct.Words(ct.Heap))), Expr: "x[1]", Want: "<optimized_out>"},
		{Name: "slice of one that is optimized out", Type: m, Loc: loc.Constant([]byte(ct.Words(ct.Heap))), Expr: "x[:1]", Want: "<optimized_out>"},
		{Name: "unknown layout", Type: hashMap("Other"), Object: header(2), Want: "{table={table={ctrl={pointer=0x20040}, bucket_mask=3, items=2}}}"},
	})
}

func TestVecDeque(t *testing.T) {
	deque := func(third string) *types.Type {
		buf := rustStruct("RawVec", ct.Field("ptr", bytePointer), ct.Field("cap", ct.Size))
		return generic("alloc::collections::vec_deque::VecDeque<i64>", ct.Long, ct.Field("buf", buf), ct.Field("head", ct.Size), ct.Field(third, ct.Size))
	}
	ct.Run(t, []ct.Case{
		{Name: "wrapped", Type: deque("len"), Object: ct.Words(ct.Heap, 3, 2, 3), Heap: heap, Want: "{9, 7, 8}"},
		{Name: "longer than its ring", Type: deque("len"), Object: ct.Words(ct.Heap, 3, 2, 4), Heap: heap, Want: "<unreadable>"},
		{Name: "head outside its ring", Type: deque("len"), Object: ct.Words(ct.Heap, 3, 3, 1), Heap: heap, Want: "<unreadable>"},
		{Name: "before Rust 1.67", Type: deque("tail"), Want: "{buf={ptr={pointer=0x0}, cap=0}, head=0, tail=0}"},
	})
}
