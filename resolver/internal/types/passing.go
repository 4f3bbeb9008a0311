package types

import (
	godwarf "debug/dwarf"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
)

// Passing says whether a C++ class is trivial for the purposes of calls (Itanium C++ ABI, section 3.1.2.3).
type Passing uint8

// The values of Passing. A class takes the highest value among its own and those of its members and bases.
const (
	ByValue Passing = iota
	// Undecided depends on what DWARF does not record: default arguments, constraints, and what is deleted implicitly.
	Undecided
	// ByReference goes through a pointer, whatever its size.
	ByReference
)

// Passing returns how a value of the type is passed and returned.
func (t *Type) Passing() Passing {
	if t.passing == nil {
		return ByValue
	}
	return t.passing()
}

// passing reads the answer where clang records it. gcc does not, so there it is worked out from the special member
// functions, the virtual functions and the members.
func (r *Reader) passing(class dwarf.DIE) Passing {
	const passByReference = 4
	switch convention := number(class, godwarf.AttrCalling); {
	case convention == passByReference, r.depth >= MaxNesting: // a damaged file can make a class hold itself
		return ByReference
	case convention != Unknown:
		return ByValue
	}
	if known, ok := r.passed[class]; ok {
		return known
	}
	r.depth++
	defer func() { r.depth-- }()
	passing := r.bySpecialMembers(class)
	for child := range class.Children() {
		if number(child, godwarf.AttrVirtuality) > 0 {
			return ByReference
		}
		if tag := child.Tag(); (tag == godwarf.TagMember || tag == godwarf.TagInheritance) && !child.IsDeclaration() {
			inner := r.Of(child)
			for inner.Kind == Array {
				inner = inner.Elem()
			}
			passing = max(passing, inner.Passing())
		}
		if passing == ByReference {
			return ByReference
		}
	}
	r.passed[class] = passing
	return passing
}

// overloads says how the copy and move constructors of a class, or its destructors, are declared.
type overloads struct{ defaulted, provided, deleted bool }

func (d *overloads) add(method dwarf.DIE) {
	const defaultedInClass = 1
	switch {
	case method.Own(godwarf.AttrDeleted).Flag():
		d.deleted = true
	case method.Own(godwarf.AttrArtificial).Flag(), number(method, godwarf.AttrDefaulted) == defaultedInClass:
		d.defaulted = true
	default:
		d.provided = true
	}
}

// bySpecialMembers returns the Passing that a class's own constructors and destructors imply. A template may have
// several of one kind, among which constraints choose, and gcc describes them all.
func (r *Reader) bySpecialMembers(class dwarf.DIE) Passing {
	var constructors, destructors overloads
	mayCopy, assigns := false, false
	for method := range class.Children() {
		switch others, copies := r.copies(method, class); {
		case method.Tag() != godwarf.TagSubprogram:
		case copies && others > 0:
			mayCopy = true
		case copies:
			constructors.add(method)
		case strings.HasPrefix(method.Name(), "~"):
			destructors.add(method)
		case method.Name() == "operator=":
			for param := range method.Children() {
				assigns = assigns || param.Type().Tag() == godwarf.TagRvalueReferenceType
			}
		}
	}
	isTemplate := strings.Contains(class.QualifiedName(), "<")
	isNontrivial := func(d overloads) bool {
		return d.provided && (!isTemplate || !d.defaulted) && marksDefaulted(class.Unit())
	}
	switch {
	case isNontrivial(constructors), isNontrivial(destructors):
		return ByReference
	case constructors.provided, destructors.provided, constructors.deleted, mayCopy:
		return Undecided
	case assigns && !constructors.defaulted: // a move assignment deletes the copy constructor
		return Undecided
	}
	return ByValue
}

// marksDefaulted reports whether a unit is known to tell a special member that is defaulted or deleted from one with a body.
func marksDefaulted(unit *dwarf.Unit) bool {
	by := producer.Of(unit.Producer)
	return by.Is(producer.GCC) && unit.Version >= 5 || by.Lacks("-gstrict-dwarf")
}

// copies reports whether a method is a constructor that takes a reference to its class, and how many parameters follow.
func (r *Reader) copies(method, class dwarf.DIE) (others int, ok bool) {
	name, _, _ := strings.Cut(class.Name(), "<")
	if method.Tag() != godwarf.TagSubprogram || method.Name() != name {
		return 0, false
	}
	var params []*Type
	for param := range method.Children() {
		if param.Tag() == godwarf.TagFormalParameter && !param.Own(godwarf.AttrArtificial).Flag() {
			params = append(params, r.Of(param))
		}
	}
	return len(params) - 1, len(params) > 0 && params[0].Kind == Reference && params[0].Elem().Tag == class.QualifiedName()
}
