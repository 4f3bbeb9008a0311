package cxx

import (
	"cmp"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// basicString recognizes std::string.
func basicString(x lang.Operand) lang.View {
	switch {
	case x.Is("std::__cxx11::basic_string<char,"):
		return lang.Text(withABILayout(x), "_M_p", "_M_string_length", lang.Byte)
	case x.Is("std::__1::basic_string<char,"):
		return libcxxString(x)
	}
	return nil
}

// withABILayout supplies the members of libstdc++'s string where the debug information lacks them. Without
// -fstandalone-debug, clang only declares a class that the library instantiates. The name __cxx11 fixes the layout for
// the standard allocator: a pointer, a length, and a buffer of 16 bytes.
func withABILayout(x lang.Operand) lang.Operand {
	const buffer = 16
	word := x.Type.WordSize
	_, described := x.Find("_M_p", types.Pointer)
	if !described && strings.Contains(x.Type.Tag, "std::allocator<char>") && (x.Type.Size == types.Unknown || x.Type.Size == int64(2*word+buffer)) {
		x.Type = types.StructOf(x.Type.String(), 2*int64(word),
			types.Member{Name: "_M_p", Type: types.PointerTo(lang.Byte, word)},
			types.Member{Name: "_M_string_length", Type: types.Integer(word, false), Bit: 8 * int64(word)})
		x.Loc = loc.Location{Pieces: x.Loc.Pieces}
	}
	return x
}

// libcxxString reads a union of a short string, which lies in the object, and a long one on the heap. A flag says which.
func libcxxString(x lang.Operand) lang.View {
	short, hasShort := x.Find("__s", types.Struct)
	long, hasLong := x.Find("__l", types.Struct)
	inline, hasInline := short.Find("__data_", types.Array)
	size, hasSize := short.Find("__size_", types.Int)
	flag, hasFlag := short.Find("__is_long_", types.Int)
	if members := long.Type.Layout().Members; !hasFlag && hasSize && size.Bits == 0 && size.Type.Size == 1 && len(members) == 3 && members[0].Name == "__cap_" {
		// libc++ 14 has the same layout, but does not declare the flag and the size in the first byte as bit-fields.
		flag, hasFlag = size.Field(types.Member{Type: lang.Byte, Bits: 1}), true
		size = size.Field(types.Member{Type: lang.Byte, Bit: 1, Bits: 7})
	}
	s, hasHeap := lang.Text(long, "__data_", "__size_", lang.Byte).(lang.Sequence)
	if !hasShort || !hasLong || !hasFlag || !hasInline || !hasSize || !hasHeap {
		return nil
	}
	isLong, flagWhy := flag.Word()
	shortLength, sizeWhy := size.Word()
	shortAt, inMemory := inline.Loc.Address()
	longAt, _ := s.First.Address()
	s.Why = cmp.Or(s.Why, s.First.Gone(), flagWhy, sizeWhy)
	switch {
	case s.Why != nil:
	case !inMemory || longAt == nil:
		s.Why = loc.OptimizedOut("the string is not in memory here")
	default:
		s.First, s.Length = loc.Memory(plan.If(isLong, longAt, shortAt)), plan.If(isLong, s.Length, shortLength)
	}
	return s
}
