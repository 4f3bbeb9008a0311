package capture

import (
	"cmp"

	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// This file knows the strings, vectors and smart pointers of LLVM's libc++, in version 1 of its ABI. Every offset comes
// from DWARF, so a release that names its members otherwise shows them as they are.

func libcxxContainer(x Operand) (run, bool) {
	switch t := x.Type; {
	case hasTag(t, "std::__1::basic_string<char,"):
		return libcxxString(x)
	case hasTag(t, "std::__1::basic_string_view<char,"):
		if r, ok := counted(x, "__data", "__size", byteType, true); ok { // release 14
			return r, true
		}
		return counted(x, "__data_", "__size_", byteType, true)
	case hasTag(t, "std::__1::vector<") && !hasTag(t, "std::__1::vector<bool,"):
		return vector(x, "__begin_", "__end_")
	case hasTag(t, "std::__1::array<"):
		if inner, ok := leaf(x, "__elems_", types.Array); ok {
			return elements(inner)
		}
	}
	return run{}, false
}

// libcxxString reads a union of a short string, which lies in the object, and a long one.
func libcxxString(x Operand) (run, bool) {
	short, hasShort := leaf(x, "__s", types.Struct)
	long, hasLong := leaf(x, "__l", types.Struct)
	inline, hasInline := leaf(short, "__data_", types.Array)
	size, hasSize := leaf(short, "__size_", types.Int)
	flag, hasFlag := leaf(short, "__is_long_", types.Int)
	if members := long.Type.Layout().Members; !hasFlag && hasSize && size.Bits == 0 && size.Type.Size == 1 && len(members) == 3 && members[0].Name == "__cap_" {
		// Release 14 has the same layout, with no bit-fields to name the flag and the size in its first byte.
		flag, hasFlag = size.Field(types.Member{Type: byteType, Bits: 1}), true
		size = size.Field(types.Member{Type: byteType, Bit: 1, Bits: 7})
	}
	r, hasHeap := counted(long, "__data_", "__size_", byteType, true)
	if !hasShort || !hasLong || !hasFlag || !hasInline || !hasSize || !hasHeap {
		return run{}, false
	}
	isLong, flagWhy := flag.Word()
	shortLength, sizeWhy := size.Word()
	shortAt, inMemory := inline.Loc.Address()
	longAt, _ := r.first.Address()
	if r.why = cmp.Or(r.why, r.first.Gone(), flagWhy, sizeWhy); r.why == nil && (!inMemory || longAt == nil) {
		r.why = loc.OptimizedOut("the string is not in memory here")
	}
	if r.why == nil {
		r.first, r.length = loc.Memory(plan.If(isLong, longAt, shortAt)), plan.If(isLong, r.length, shortLength)
	}
	return r, true
}

// libcxxPointer returns the plain pointer inside a smart one.
func libcxxPointer(x Operand) (Operand, bool) {
	if !hasTag(x.Type, "std::__1::unique_ptr<", "std::__1::shared_ptr<", "std::__1::weak_ptr<") {
		return x, false
	}
	if pair, ok := leaf(x, "__ptr_", types.Struct); ok && hasTag(pair.Type, "std::__1::__compressed_pair<") && len(pair.Type.Layout().Members) > 0 {
		return leaf(pair.Field(pair.Type.Layout().Members[0]), "__value_", types.Pointer) // release 14
	}
	return leaf(x, "__ptr_", types.Pointer)
}
