// Package types models the types of a traced program, whatever its language, and reads them from DWARF.
package types

import (
	"fmt"
	"slices"

	"probescript/resolver/internal/dwarf"
)

// Kind is what a type is, once typedefs and qualifiers are looked through.
type Kind uint8

// The kinds of types.
const (
	Void Kind = iota
	Int       // characters and enums too
	Bool
	Float
	Complex
	Pointer
	Reference // a pointer that stands for what it points to
	Struct    // classes and unions too
	Array
	Opaque // a function, or anything else that has no value to show
)

// Language is the family of the unit that declares a type.
type Language uint8

// The families. C++ counts as C.
const (
	C Language = iota
	Rust
	Go
)

// Type is a type. Its parts are read when they are first asked for, so types may refer to one another.
type Type struct {
	Kind Kind
	Lang Language
	// Size is in bytes, or Unknown.
	Size int64
	// WordSize is the size of a pointer in the program that declares a struct.
	WordSize int
	Signed   bool
	// Char marks plain char, the element of strings.
	Char bool
	// Hex marks an integer that is shown in hexadecimal.
	Hex bool
	// Untyped marks the word in a raw register, which may be used as a pointer to anything.
	Untyped bool
	// Vector marks an array that lives in a vector register.
	Vector bool
	// Extended marks the x87's 80-bit float.
	Extended bool
	// Tag is the qualified name of a struct, without typedefs. That of any Go string is GoString, and of any slice GoSlice.
	Tag   string
	Union bool
	// Count is the length of an array, or Unknown.
	Count int64
	// Range is the subrange of an array, which says how to compute a length that is not a constant.
	Range       dwarf.DIE
	Enumerators map[uint64]string

	name    func() string
	elem    func() *Type
	layout  func() *Layout
	passing func() Passing
}

// The tags of Go's strings and slices, whatever their names.
const (
	GoString = "string"
	GoSlice  = "[]"
)

// Unknown is a size or a count that the debug information does not give as a constant.
const Unknown = -1

// Layout is the inside of a struct.
type Layout struct {
	Members []Member
	// Params are its template's type arguments.
	Params []*Type
	// Tag and Variants make it a Rust enum. Tag is nil where only one variant can exist.
	Tag      *Member
	Variants []Variant
	// Never marks an enum with no variants, of which no value can exist.
	Never bool
	// Incomplete says that only its declaration was found.
	Incomplete bool
}

// Member is a field or a base class.
type Member struct {
	// Name is empty for an anonymous member and for a base class.
	Name string
	Type *Type
	// Via leads to the virtual base that holds it, if one does.
	Via []Virtual
	// Bit is its place, in bits from the start of the struct or of that base. It may be Unknown.
	Bit int64
	// Bits is the width of a bit-field, and otherwise 0.
	Bits int64
	Base bool
	// Artificial marks what the compiler added, such as the pointer to a table of virtual functions, and Go's blank fields.
	Artificial bool
	// class declares it, itself or in an anonymous member. Only Fields sets it.
	class *Type
}

// Virtual is the step from an object to a virtual base, whose offset lies in the virtual table (Itanium C++ ABI,
// section 2.5.2).
type Virtual struct {
	// Object is the offset of the part that points to the table, and Slot that of the entry in the table, in bytes.
	Object, Slot int64
}

// Variant is one case of a Rust enum.
type Variant struct {
	Member
	// Value is its discriminant, unless it is the Default.
	Value   uint64
	Default bool
}

// String spells the type as the source does.
func (t *Type) String() string { return t.name() }

// Elem returns what a pointer or a reference points to, or the element of an array.
func (t *Type) Elem() *Type {
	if t.elem == nil {
		return VoidType
	}
	return t.elem()
}

// Layout returns the inside of a struct. That of any other type is empty.
func (t *Type) Layout() *Layout {
	if t.layout == nil {
		return &Layout{}
	}
	return t.layout()
}

// MaxNesting is the limit on types inside types.
const MaxNesting = 32

// Fields returns the members by which a struct is used: its own, and those of its bases and anonymous members.
// A member hides one of the same name in a base, by whatever way that base is reached (ISO C++, [class.member.lookup]).
// Where neither hides the other, it is the first.
func (t *Type) Fields() []Member {
	budget := 1 << 14 // a damaged file can make a struct hold itself
	return t.fields(MaxNesting, &budget)
}

func (t *Type) fields(depth int, budget *int) []Member {
	own := t.Layout().Members
	var fields []Member
	for _, m := range own {
		if *budget--; *budget < 0 || depth == 0 {
			break
		}
		if m.Name != "" {
			m.class = t
			fields = append(fields, m)
			continue
		}
		for _, inner := range m.Type.fields(depth-1, budget) {
			switch inner.Via = slices.Concat(m.Via, inner.Via); {
			case m.Bit == Unknown || inner.Bit == Unknown:
				inner.Bit = Unknown
			case len(inner.Via) > len(m.Via):
				inner.Via[len(m.Via)].Object += m.Bit / 8
			default:
				inner.Bit += m.Bit
			}
			if !m.Base {
				inner.class = t
			}
			named := func(other Member) bool { return other.Name == inner.Name }
			switch i := slices.IndexFunc(fields, named); {
			case slices.ContainsFunc(own, named):
			case i < 0:
				fields = append(fields, inner)
			case inner.class.derivesFrom(fields[i].class, depth, budget):
				fields[i] = inner
			}
		}
	}
	return fields
}

func (t *Type) derivesFrom(base *Type, depth int, budget *int) bool {
	return depth > 0 && slices.ContainsFunc(t.Layout().Members, func(m Member) bool {
		if !m.Base {
			return false
		}
		*budget--
		return *budget >= 0 && (m.Type.Tag == base.Tag || m.Type.derivesFrom(base, depth-1, budget))
	})
}

// Field returns the member of this name among Fields.
func (t *Type) Field(name string) (Member, bool) {
	for _, m := range t.Fields() {
		if m.Name == name {
			return m, true
		}
	}
	return Member{}, false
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
