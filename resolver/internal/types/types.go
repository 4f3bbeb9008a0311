// Package types models the types of a traced program, whatever its language, and reads them from DWARF.
//
// A [Type] has typedefs and qualifiers resolved, and reads its parts on first use. It knows no library: package lang says
// what a struct such as std::vector stands for.
//
//	types.go      Type, Layout and Member, and the lookup of members through base classes
//	dwarf.go      the Reader, which decodes scalars and pointers, and spells names
//	struct.go     structs, classes, unions and Rust's enums
//	array.go      arrays, including Fortran's
//	go_typedef.go Go's maps and channels
//	template.go   the names of template instances, which clang may abbreviate
//	template_name.go, template_lookup.go  finding an instance by a name that a user wrote
//	bases.go      the paths from a class to its bases
//	vtable.go     virtual tables, and the classes that have one
//	passing.go    whether a C++ class is passed by value or by reference
//	golang.go     the GoReader, which reads Go's types from the descriptors of its runtime
//	synthetic.go  types that need no DWARF, such as u32, and those from BTF
package types

import (
	"reflect"
	"slices"

	"probescript/resolver/internal/format/dwarf"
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
	// Libc is the C library of that program.
	Libc   Libc
	Signed bool
	// Char marks plain char and char8_t, the elements of strings.
	Char bool
	// WideChar marks wchar_t, char16_t and char32_t, the elements of wide strings.
	WideChar bool
	// Hex marks an integer that is shown in hexadecimal.
	Hex bool
	// Untyped marks the word in a raw register, which may be used as a pointer to anything.
	Untyped bool
	// Vector marks an array that lives in a vector register.
	Vector bool
	// Extended marks the x87's 80-bit float.
	Extended bool
	// Atomic marks a type with C's _Atomic.
	Atomic bool
	// Descriptor marks an array whose elements are found through a descriptor or a stride, such as Fortran's allocatable
	// and assumed-shape arrays.
	Descriptor bool
	// Tag is the qualified name of a struct, without typedefs.
	Tag string
	// Exact, if it is set, names the dynamic type of a C++ object that is being constructed or destroyed.
	Exact string
	// GoKind is the kind that Go's linker records for a struct, a map or a channel (DW_AT_go_kind).
	GoKind reflect.Kind
	Union  bool
	// Count is the length of an array, or Unknown.
	Count int64
	// Range is the subrange of an array, which says how to compute a length that is not a constant.
	Range       dwarf.DIE
	Enumerators map[uint64]string

	name    func() string
	elem    func() *Type
	layout  func() *Layout
	passing func() Passing
	// bigEndian says that a scalar is Opaque because it is stored big-endian.
	bigEndian bool
}

// Unknown is a size or a count that the debug information does not give as a constant.
const Unknown = -1

// Layout is the inside of a struct.
type Layout struct {
	Members []Member
	// Params are its template's type arguments, or the key and the element of a Go map.
	Params []*Type
	// Tag and Variants make it a Rust enum. Tag is nil where only one variant can exist.
	Tag      *Member
	Variants []Variant
	// Align is in bytes, where the debug information states it, as rustc's does.
	Align int64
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
	// Bit is its offset in bits, from the start of the struct or of that base. It may be Unknown.
	Bit int64
	// Bits is the width of a bit-field, and otherwise 0.
	Bits int64
	Base bool
	// Artificial marks what the compiler added, such as the pointer to a table of virtual functions, and Go's blank fields.
	Artificial bool
	// Ambiguous marks a name that several bases have. Only Fields sets it.
	Ambiguous bool
	// class is the class that declares it, directly or in an anonymous member. Only Fields sets it.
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

// Elem returns what a pointer or a reference points to, the element of an array, or either half of a complex number.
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
// A member hides one of the same name in a base, on whatever path that base is reached (ISO C++, [class.member.lookup]).
// Where neither hides the other, it is Ambiguous.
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
			case inner.class.Tag == fields[i].class.Tag:
				fields[i].Ambiguous = fields[i].Ambiguous || !t.hasOne(inner.class)
			case inner.class.derivesFrom(fields[i].class, depth, budget) && t.hasOne(fields[i].class):
				inner.Ambiguous = inner.Ambiguous || fields[i].Ambiguous
				fields[i] = inner
			case !fields[i].class.derivesFrom(inner.class, depth, budget) || !t.hasOne(inner.class):
				fields[i].Ambiguous = true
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
