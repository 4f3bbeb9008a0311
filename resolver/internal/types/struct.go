package types

import (
	"bytes"
	godwarf "debug/dwarf"
	"reflect"
	"slices"
	"sync"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/wire"
)

func (r *Reader) aggregate(d dwarf.DIE, t *Type) {
	t.Kind, t.Tag, t.Union = Struct, fullName(d, templateDepth), d.Tag() == godwarf.TagUnionType
	if t.Lang == Go {
		t.GoKind = reflect.Kind(max(0, number(d, attrGoKind)))
	}
	if d.IsDeclaration() {
		d = r.definition(d)
		t.Size = number(d, godwarf.AttrByteSize)
	}
	t.layout = sync.OnceValue(func() *Layout { return r.layout(d) })
	t.passing = func() Passing { return r.passing(d) }
}

// definition finds a declared struct in another unit. If there are several that differ, it cannot tell which is meant.
func (r *Reader) definition(declaration dwarf.DIE) dwarf.DIE {
	name, qualified := declaration.Name(), fullName(declaration, templateDepth)
	found := declaration
	for _, d := range r.data.Types(func(n string) bool { return n == name }, godwarf.TagStructType, godwarf.TagClassType, godwarf.TagUnionType) {
		switch {
		case fullName(d, templateDepth) != qualified:
		case found == declaration:
			found = d
		case d.DeclLine() != found.DeclLine() || number(d, godwarf.AttrByteSize) != number(found, godwarf.AttrByteSize):
			return declaration
		}
	}
	return found
}

func (r *Reader) layout(d dwarf.DIE) *Layout {
	l := &Layout{Incomplete: d.IsDeclaration(), Align: number(d, godwarf.AttrAlignment)}
	for child := range d.Children() {
		switch child.Tag() {
		case godwarf.TagMember, godwarf.TagInheritance:
			if !child.IsDeclaration() && !child.Own(godwarf.AttrExternal).Flag() { // either marks a static member
				l.Members = append(l.Members, r.member(child))
			}
		case godwarf.TagTemplateTypeParameter:
			l.Params = append(l.Params, r.Of(child))
		case godwarf.TagVariantPart:
			r.variants(child, l)
			l.Never = len(l.Variants) == 0
		}
	}
	hideBigEndianEnums(l.Members)
	return l
}

// hideBigEndianEnums makes opaque the enums of a struct that is stored big-endian. gcc 12 marks only its base types.
func hideBigEndianEnums(members []Member) {
	if !slices.ContainsFunc(members, func(m Member) bool { return m.Type.bigEndian }) {
		return
	}
	for i, m := range members {
		if m.Type.Enumerators != nil {
			opaque := *m.Type
			opaque.Kind, members[i].Type = Opaque, &opaque
		}
	}
}

func (r *Reader) member(d dwarf.DIE) Member {
	m := Member{Name: d.Name(), Type: r.Of(d), Base: d.Tag() == godwarf.TagInheritance}
	m.Artificial = d.Own(godwarf.AttrArtificial).Flag() || m.Name == "_" && languageOf(d) == Go
	if slot, ok := virtualSlot(d.Own(godwarf.AttrDataMemberLoc)); ok {
		m.Via = []Virtual{{Slot: slot}}
		return m
	}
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

// virtualSlot reads the expression by which gcc and clang locate a virtual base: object + *(*object - n).
func virtualSlot(v dwarf.Value) (int64, bool) {
	const dupDeref, minusDerefPlus = "\x12\x06", "\x1c\x06\x22"
	const opConst1u, opConst2u, opConstu, opLit0, opLit31 = 0x08, 0x0a, 0x10, 0x30, 0x4f
	operand, begins := bytes.CutPrefix(v.Block(), []byte(dupDeref))
	operand, ends := bytes.CutSuffix(operand, []byte(minusDerefPlus))
	in := wire.At("", operand, 0)
	var n uint64
	switch op := in.U8(); {
	case op == opConst1u:
		n = in.Uint(1)
	case op == opConst2u:
		n = in.Uint(2)
	case op == opConstu:
		n = in.ULEB()
	case op >= opLit0 && op <= opLit31:
		n = uint64(op - opLit0)
	}
	return -int64(n), begins && ends && n != 0 && !in.More()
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
		discriminant := variant.Own(godwarf.AttrDiscrValue)
		value, _ := discriminant.Uint()
		if discriminant.Class() == dwarf.Block { // one of 128 bits
			in := wire.At("", discriminant.Block(), 0)
			value = in.Uint(8)
		}
		for field := range variant.Children() {
			if field.Tag() == godwarf.TagMember {
				l.Variants = append(l.Variants, Variant{r.member(field), value, !discriminant.Present()})
			}
		}
	}
}
