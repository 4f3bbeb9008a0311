package cxx

import (
	"cmp"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

const gnuStringName, oldGNUStringName, libcxxStringName = "std::__cxx11::basic_string<", "std::basic_string<", "std::__1::basic_string<"

// basicString recognizes std::string, and its relatives for wide characters.
func basicString(x lang.Operand) lang.View {
	switch {
	case x.Is(oldGNUStringName) && unitOf(x.Type) != nil:
		return oldGNUString(x)
	case !x.Is(gnuStringName, libcxxStringName) || unitOf(x.Type) == nil:
		return nil
	case x.Is(gnuStringName):
		return text(withABILayout(x), "_M_p", "_M_string_length")
	}
	return libcxxString(withLibcxxLayout(x))
}

// unitName returns the first argument of a template, which for a string names its characters.
func unitName(t *types.Type) string {
	_, arguments, _ := strings.Cut(t.Tag, "<")
	name, _, _ := strings.Cut(arguments, ",")
	return name
}

// unitOf returns the usual type of a string's characters, or nil if its elements are not characters.
func unitOf(t *types.Type) *types.Type {
	if name := unitName(t); name != "char" && name != "char8_t" {
		return types.WideChar(name)
	}
	return lang.Byte
}

// text is [lang.Text] for the characters that the pointer points to, which may be wide.
func text(x lang.Operand, pointer, length string) lang.View {
	s, ok := lang.Text(x, pointer, length, nil).(lang.Sequence)
	switch {
	case ok && s.Elem.WideChar:
		return s
	case ok && s.Elem.Size == 1:
		s.Elem = lang.Byte
		return s
	}
	return nil
}

// oldGNUString reads the string of _GLIBCXX_USE_CXX11_ABI=0, which is one pointer to shared characters. That ABI puts three
// words before them: the length, the capacity and a count of references.
func oldGNUString(x lang.Operand) lang.View {
	word := x.Type.WordSize
	pointer, described := x.Find("_M_p", types.Pointer)
	if !described && x.Type.Layout().Incomplete && hasStandardAllocator(x.Type) {
		pointer, described = x.Field(types.Member{Type: types.PointerTo(unitOf(x.Type), word)}), true
	}
	if _, hasLength := x.Find("_M_string_length", types.Int); !described || hasLength {
		return nil
	}
	l := layout{object: x}
	first, unit := l.value(pointer), pointer.Type.Elem()
	if !unit.WideChar {
		unit = lang.Byte
	}
	return l.view(lang.Sequence{First: loc.Memory(first), Elem: unit, Text: true, Length: plan.Load{Addr: plan.Plus(plan.NonNull{X: first}, -3*int64(word)), Size: uint8(word)}})
}

const gnuStringBuffer = 16

// withABILayout supplies the members of libstdc++'s string where the debug information lacks them. Without
// -fstandalone-debug, clang only declares a class that the library instantiates. The name __cxx11 fixes the layout for
// the standard allocator: a pointer, a length, and a buffer of 16 bytes.
func withABILayout(x lang.Operand) lang.Operand {
	word := x.Type.WordSize
	_, described := x.Find("_M_p", types.Pointer)
	if !described && hasStandardAllocator(x.Type) && (x.Type.Size == types.Unknown || x.Type.Size == int64(2*word+gnuStringBuffer)) {
		x.Type = types.StructOf(x.Type.String(), 2*int64(word),
			types.Member{Name: "_M_p", Type: types.PointerTo(unitOf(x.Type), word)},
			types.Member{Name: "_M_string_length", Type: types.Integer(word, false), Bit: 8 * int64(word)})
		x.Loc = loc.Location{Pieces: x.Loc.Pieces}
	}
	return x
}

// withLibcxxLayout is withABILayout for libc++, whose ABI 1 gives a string three words: the capacity, the length and a
// pointer. A short string overlays them with a byte for its length, and its characters.
func withLibcxxLayout(x lang.Operand) lang.Operand {
	if !x.Type.Layout().Incomplete || !hasStandardAllocator(x.Type) {
		return x
	}
	word := int64(x.Type.WordSize)
	size, unit := types.Integer(x.Type.WordSize, false), unitOf(x.Type)
	short := types.StructOf("short", 3*word,
		types.Member{Name: "__size_", Type: lang.Byte},
		types.Member{Name: "__data_", Type: types.ArrayOf(unit, 3*word/unit.Size-1), Bit: 8 * unit.Size})
	long := types.StructOf("long", 3*word,
		types.Member{Name: "__cap_", Type: size},
		types.Member{Name: "__size_", Type: size, Bit: 8 * word},
		types.Member{Name: "__data_", Type: types.PointerTo(unit, x.Type.WordSize), Bit: 16 * word})
	x.Type = types.StructOf(x.Type.String(), 3*word, types.Member{Name: "__s", Type: short}, types.Member{Name: "__l", Type: long})
	return x
}

// hasStandardAllocator reports whether a string's allocator is std::allocator, which takes no room in it.
func hasStandardAllocator(t *types.Type) bool {
	name := strings.TrimRight(t.Tag, " >")
	return strings.HasSuffix(name, ", std::allocator<"+unitName(t)) || strings.HasSuffix(name, ", std::__1::allocator<"+unitName(t))
}

// sized gives its size to a std::string that the debug information only declares. It returns any other type unchanged.
func sized(t *types.Type) *types.Type {
	if t.Kind != types.Struct || t.Size != types.Unknown || !hasStandardAllocator(t) || unitOf(t) == nil {
		return t
	}
	known := *t
	switch x := (lang.Operand{Type: t}); {
	case x.Is(gnuStringName):
		known.Size = int64(2*t.WordSize + gnuStringBuffer)
	case x.Is(oldGNUStringName):
		known.Size = int64(t.WordSize)
	case x.Is(libcxxStringName):
		known.Size = int64(3 * t.WordSize)
	}
	return &known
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
	s, hasHeap := text(long, "__data_", "__size_").(lang.Sequence)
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
