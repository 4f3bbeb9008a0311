package types

import (
	godwarf "debug/dwarf"
	"regexp"
	"slices"
	"strings"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
)

// Vtable is a virtual table of C++ or Rust, and the type of the objects that use it.
type Vtable struct {
	// Pointers covers the values that a pointer to the table can have. A C++ class has one for each base that needs its own.
	Pointers addr.Range
	// Names has several entries if the identical tables of different types were merged.
	Names []string
	// Type reads the type, which has Size bytes. It is nil if the table was merged.
	Type func() *Type
	Size int64
	// Traits are the Rust traits that the table is for, without their generic arguments.
	Traits []string
	// Constants, unless it is empty, is where the values lie for which a Rust constant may use the table although they have
	// another type. Values of no size lie anywhere.
	Constants addr.Range
	// Shifted says that the C++ base class that was asked about may lie elsewhere than at the start of the object.
	Shifted bool
}

// standardException matches the standard library's exceptions, which a program's debug information usually only declares.
var standardException = regexp.MustCompile(`^std::(__1::)?(exception|(logic|domain|length|runtime|range|overflow|underflow|system)_error|invalid_argument|out_of_range|bad_(alloc|cast))$`)

// HasVtable reports whether t is a C++ class that is known to begin with a pointer to a virtual table (Itanium C++ ABI,
// section 2.4).
func (t *Type) HasVtable() bool {
	budget := 1 << 10 // a damaged file can make a class derive from itself
	var has func(*Type) bool
	has = func(class *Type) bool {
		budget--
		return budget > 0 && (standardException.MatchString(class.Tag) || slices.ContainsFunc(class.Layout().Members, func(m Member) bool {
			return m.Artificial && strings.HasPrefix(m.Name, "_vptr") || m.Base && (m.Via != nil || has(m.Type))
		}))
	}
	return t.Kind == Struct && t.Lang == C && has(t)
}

// PointerToExact returns a pointer like t, to an object whose dynamic type has this name whatever its vtable pointer says.
func (t *Type) PointerToExact(name string) *Type {
	pointer := *t
	pointer.elem = sync.OnceValue(func() *Type {
		class := *t.Elem()
		class.Exact = name
		return &class
	})
	return &pointer
}

// constructsAt matches the functions of the standard library that construct an object at their first pointer.
var constructsAt = regexp.MustCompile(`^(std|__gnu_cxx)::(.*::)?(_Construct|(__)?construct(_at)?)<`)

// isUnderConstruction reports whether d is the parameter this of a constructor or a destructor, or the place at which the
// standard library constructs. The object's dynamic type is then the pointer's own class (ISO C++, [class.cdtor]), but its
// vtable pointer may still be that of a derived class, or of an earlier object at that address.
func isUnderConstruction(d dwarf.DIE) bool {
	if d.Tag() != godwarf.TagFormalParameter {
		return false
	}
	function := d.Origin().Parent()
	if name := d.Name(); name != "this" {
		return (name == "__p" || name == "__location") && constructsAt.MatchString(function.Origin().QualifiedName())
	}
	name, _, _ := strings.Cut(function.Name(), "<")
	class, _, _ := strings.Cut(function.Origin().Parent().Name(), "<")
	return class != "" && strings.TrimPrefix(name, "~") == class
}
