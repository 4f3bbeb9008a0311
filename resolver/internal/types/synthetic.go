package types

import "fmt"

// Described returns t under a name, for a description other than DWARF. Its element and its layout, either of which
// may be nil, are read when they are asked for.
func Described(name string, t Type, elem func() *Type, layout func() *Layout) *Type {
	t.elem, t.layout = elem, layout
	return named(name, t)
}

// Renamed returns the type under another name, as a typedef or a qualifier gives it.
func (t *Type) Renamed(name string) *Type { return named(name, *t) }

// ArrayOf returns the type of an array, whose count may be Unknown.
func ArrayOf(elem *Type, count int64) *Type {
	return named(elem.String()+brackets(count), Type{Kind: Array, Size: arraySize(elem, count), Count: count, elem: func() *Type { return elem }})
}

func arraySize(elem *Type, count int64) int64 {
	if count < 0 || elem.Size < 0 || count > 0 && elem.Size >= 1<<48/count {
		return Unknown
	}
	return count * elem.Size
}

func named(name string, t Type) *Type {
	t.name = func() string { return name }
	return &t
}

// VoidType is void.
var VoidType = named("void", Type{Size: Unknown})

// Integer returns the integer type of this many bytes, named as in "s32".
func Integer(size int, signed bool) *Type {
	letter := 'u'
	if signed {
		letter = 's'
	}
	return named(fmt.Sprintf("%c%d", letter, 8*size), Type{Kind: Int, Size: int64(size), Signed: signed})
}

// Floating returns the IEEE type of this many bytes.
func Floating(size int) *Type {
	return named(fmt.Sprint("f", 8*size), Type{Kind: Float, Size: int64(size)})
}

// Raw returns the type of a register whose use is not known.
func Raw(wordSize int) *Type {
	t := Integer(wordSize, false)
	t.Untyped = true
	return t
}

// PointerTo returns the type of a pointer to elem.
func PointerTo(elem *Type, wordSize int) *Type {
	return &Type{
		Kind: Pointer, Lang: elem.Lang, Size: int64(wordSize),
		name: func() string { return starred(elem.String()) }, elem: func() *Type { return elem },
	}
}

func starred(name string) string {
	if name != "" && name[len(name)-1] == '*' {
		return name + "*"
	}
	return name + " *"
}

// StructOf returns a struct that has these members.
func StructOf(name string, size int64, members ...Member) *Type {
	return named(name, Type{Kind: Struct, Size: size, layout: func() *Layout { return &Layout{Members: members} }})
}

// Builtin returns a type that needs no debug information: u32 and its like, or one of C's own.
func Builtin(name string, wordSize int) (*Type, bool) {
	for _, size := range []int{1, 2, 4, 8} {
		bits := fmt.Sprint(8 * size)
		switch name {
		case "s" + bits, "int" + bits + "_t":
			return Integer(size, true), true
		case "u" + bits, "uint" + bits + "_t":
			return Integer(size, false), true
		case "x" + bits:
			return named(name, Type{Kind: Int, Size: int64(size), Hex: true}), true
		}
	}
	switch name {
	case "void":
		return VoidType, true
	case "f32", "float":
		return Floating(4), true
	case "f64", "double":
		return Floating(8), true
	case "char":
		return named(name, Type{Kind: Int, Size: 1, Signed: true, Char: true}), true
	}
	for base, size := range map[string]int{"char": 1, "short": 2, "int": 4, "long": wordSize, "long long": 8} {
		switch name {
		case base, "signed " + base:
			return named(name, *Integer(size, true)), true
		case "unsigned " + base:
			return named(name, *Integer(size, false)), true
		}
	}
	switch name {
	case "unsigned":
		return Integer(4, false), true
	case "size_t":
		return Integer(wordSize, false), true
	}
	return nil, false
}
