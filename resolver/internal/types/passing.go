package types

import (
	godwarf "debug/dwarf"
	"strings"

	"probescript/resolver/internal/dwarf"
)

// Passing says whether a C++ class is trivial for the purposes of calls (Itanium C++ ABI, section 3.1.2.3).
type Passing uint8

// The ways of passing, from the weakest claim to the strongest.
const (
	ByValue Passing = iota
	// Undecided depends on default arguments, which DWARF does not record.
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

// passing reads what clang records. For gcc it follows from the special members and the virtual ones.
func (r *Reader) passing(class dwarf.DIE) Passing {
	const passByReference, defaultedInClass = 4, 1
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
	passing, deleted, usable := ByValue, false, false
	for child := range class.Children() {
		tag := child.Tag()
		trivial := child.Own(godwarf.AttrArtificial).Flag() || number(child, godwarf.AttrDefaulted) == defaultedInClass
		switch others, copies := r.copies(child, class); {
		case number(child, godwarf.AttrVirtuality) > 0:
			return ByReference
		case (tag == godwarf.TagMember || tag == godwarf.TagInheritance) && !child.IsDeclaration():
			inner := r.Of(child)
			for inner.Kind == Array {
				inner = inner.Elem()
			}
			passing = max(passing, inner.Passing())
		case copies && others > 0:
			passing = max(passing, Undecided)
		case child.Own(godwarf.AttrDeleted).Flag():
			deleted = deleted || copies
		case !trivial && (copies || tag == godwarf.TagSubprogram && strings.HasPrefix(child.Name(), "~")):
			return ByReference
		default:
			usable = usable || copies
		}
		if passing == ByReference {
			return ByReference
		}
	}
	if deleted && !usable {
		return ByReference
	}
	r.passed[class] = passing
	return passing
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
