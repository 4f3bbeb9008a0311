package types

import (
	godwarf "debug/dwarf"
	"sync"

	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/wire"
)

func (r *Reader) aggregate(d dwarf.DIE, t *Type) {
	t.Kind, t.Tag, t.Union = Struct, d.QualifiedName(), d.Tag() == godwarf.TagUnionType
	if d.IsDeclaration() {
		d = r.definition(d)
		t.Size = number(d, godwarf.AttrByteSize)
	}
	t.layout = sync.OnceValue(func() *Layout { return r.layout(d) })
	t.ByReference = func() bool { return r.byReference(d) }
}

// definition finds a declared struct in another unit. If there are several that differ, it cannot tell which is meant.
func (r *Reader) definition(declaration dwarf.DIE) dwarf.DIE {
	name, qualified := declaration.Name(), declaration.QualifiedName()
	found := declaration
	for _, d := range r.data.Types(func(n string) bool { return n == name }, godwarf.TagStructType, godwarf.TagClassType, godwarf.TagUnionType) {
		switch {
		case d.QualifiedName() != qualified:
		case found == declaration:
			found = d
		case d.DeclLine() != found.DeclLine() || number(d, godwarf.AttrByteSize) != number(found, godwarf.AttrByteSize):
			return declaration
		}
	}
	return found
}

func (r *Reader) layout(d dwarf.DIE) *Layout {
	l := &Layout{Incomplete: d.IsDeclaration()}
	for child := range d.Children() {
		switch child.Tag() {
		case godwarf.TagMember, godwarf.TagInheritance:
			if !child.IsDeclaration() && !child.Own(godwarf.AttrExternal).Flag() { // those are static
				l.Members = append(l.Members, r.member(child))
			}
		case godwarf.TagTemplateTypeParameter:
			l.Params = append(l.Params, r.Of(child))
		case godwarf.TagVariantPart:
			r.variants(child, l)
		}
	}
	return l
}

func (r *Reader) member(d dwarf.DIE) Member {
	m := Member{Name: d.Name(), Type: r.Of(d), Base: d.Tag() == godwarf.TagInheritance}
	m.Artificial = d.Own(godwarf.AttrArtificial).Flag()
	if m.Bit = byteOffset(d.Own(godwarf.AttrDataMemberLoc)); m.Bit == Unknown {
		return m
	}
	m.Bit *= 8
	m.Bits = max(0, number(d, godwarf.AttrBitSize))
	if bit := number(d, godwarf.AttrDataBitOffset); bit != Unknown {
		m.Bit += bit
	} else if fromTop, ok := d.Own(godwarf.AttrBitOffset).Int(); ok {
		// The older form counts from the most significant bit of the storage unit (DWARF 3, section 5.6.6).
		unit := number(d, godwarf.AttrByteSize)
		if unit == Unknown {
			unit = m.Type.Size
		}
		m.Bit = max(Unknown, m.Bit+8*unit-int64(int32(fromTop))-m.Bits)
	}
	return m
}

// byteOffset reads DW_AT_data_member_location. Of the expressions it knows the one that older compilers write for a constant.
func byteOffset(v dwarf.Value) int64 {
	const opPlusUconst = 0x23
	offset, constant := v.Uint()
	if v.Class() == dwarf.Block {
		in := wire.At("", v.Block(), 0)
		constant = in.U8() == opPlusUconst
		offset = in.ULEB()
		constant = constant && !in.More()
	}
	if v.Present() && !constant || offset >= 1<<48 {
		return Unknown
	}
	return int64(offset)
}

// variants reads the cases of a Rust enum (DWARF 5, section 5.7.10).
func (r *Reader) variants(part dwarf.DIE, l *Layout) {
	if tag := part.Own(godwarf.AttrDiscr).Ref(); tag.Valid() {
		m := r.member(tag)
		l.Tag = &m
	}
	for variant := range part.Children() {
		if variant.Tag() != godwarf.TagVariant {
			continue
		}
		value, numbered := variant.Own(godwarf.AttrDiscrValue).Uint()
		for field := range variant.Children() {
			if field.Tag() == godwarf.TagMember {
				l.Variants = append(l.Variants, Variant{r.member(field), value, !numbered})
			}
		}
	}
}

// byReference reports whether a class is not trivial for the purposes of calls (Itanium C++ ABI, section 3.1.2.3).
// clang records that; for gcc it follows from the special members and the virtual ones.
func (r *Reader) byReference(d dwarf.DIE) bool {
	const passByReference, defaultedInClass = 4, 1
	if convention := number(d, godwarf.AttrCalling); convention != Unknown {
		return convention == passByReference
	}
	for child := range d.Children() {
		switch child.Tag() {
		case godwarf.TagMember, godwarf.TagInheritance:
			inner := r.Of(child)
			for inner.Kind == Array {
				inner = inner.Elem()
			}
			if number(child, godwarf.AttrVirtuality) > 0 || !child.IsDeclaration() && inner.ByReference != nil && r.nested(inner) {
				return true
			}
		case godwarf.TagSubprogram:
			trivial := child.Own(godwarf.AttrArtificial).Flag() || number(child, godwarf.AttrDefaulted) == defaultedInClass ||
				child.Own(godwarf.AttrDeleted).Flag()
			if number(child, godwarf.AttrVirtuality) > 0 || !trivial && r.isSpecial(child, d) {
				return true
			}
		}
	}
	return false
}

// nested asks ByReference of a member, and ends where a damaged file makes a class hold itself.
func (r *Reader) nested(t *Type) bool {
	if r.depth >= MaxNesting {
		return true
	}
	r.depth++
	defer func() { r.depth-- }()
	return t.ByReference()
}

// isSpecial reports whether a method is the destructor, or a constructor that copies or moves.
func (r *Reader) isSpecial(method, class dwarf.DIE) bool {
	name := method.Name()
	if name != "" && name[0] == '~' {
		return true
	}
	if class := class.Name(); name != class && !(len(class) > len(name) && class[:len(name)+1] == name+"<") {
		return false
	}
	for param := range method.Children() {
		if param.Tag() == godwarf.TagFormalParameter && !param.Own(godwarf.AttrArtificial).Flag() {
			t := r.Of(param)
			return t.Kind == Reference && t.Elem().Tag == class.QualifiedName()
		}
	}
	return false
}
