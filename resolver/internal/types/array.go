package types

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/resolver/internal/format/dwarf"
)

// array reads an array of several dimensions as an array of arrays. The innermost is the dimension whose elements are
// adjacent in memory.
func (r *Reader) array(d dwarf.DIE) *Type {
	const columnMajor = 1
	t, subranges := r.Of(d), dimensions(d)
	if order := number(d, godwarf.AttrOrdering); order == columnMajor || order == Unknown && d.Unit().Language.IsFortran() {
		slices.Reverse(subranges)
	}
	scattered := d.Own(godwarf.AttrDataLocation).Present() || hasStride(d, t) || slices.ContainsFunc(subranges, func(sub dwarf.DIE) bool { return hasStride(sub, t) })
	for _, sub := range slices.Backward(subranges) {
		elem, count := t, countOf(sub)
		t = &Type{
			Kind: Array, Lang: languageOf(d), Size: arraySize(elem, count), Count: count, Range: sub, elem: func() *Type { return elem },
			name: func() string { return elem.String() + brackets(count) },
		}
	}
	if scattered {
		t.Descriptor, t.Size, t.Count = true, Unknown, Unknown
	}
	return t
}

// hasStride reports whether an array or a subrange has its elements further apart, or closer, than their size.
func hasStride(d dwarf.DIE, elem *Type) bool {
	return d.Own(godwarf.AttrStride).Present() && number(d, godwarf.AttrStride) != elem.Size ||
		d.Own(godwarf.AttrStrideSize).Present() && number(d, godwarf.AttrStrideSize) != 8*elem.Size
}

// dimensions returns the subranges of an array, of which there is at least one.
func dimensions(d dwarf.DIE) []dwarf.DIE {
	var all []dwarf.DIE
	for sub := range d.Children() {
		if sub.Tag() == godwarf.TagSubrangeType && len(all) < MaxNesting {
			all = append(all, sub)
		}
	}
	if all == nil {
		return []dwarf.DIE{{}}
	}
	return all
}

// LowerBound returns the index of a subrange's first element, if that is a constant.
func LowerBound(subrange dwarf.DIE) (int64, bool) {
	if bound := subrange.Own(godwarf.AttrLowerBound); bound.Present() {
		return bound.Int()
	}
	if subrange.Valid() && subrange.Unit().Language.CountsFromOne() {
		return 1, true
	}
	return 0, true
}

func countOf(subrange dwarf.DIE) int64 {
	const maxBound = 1 << 48
	lower, hasLower := LowerBound(subrange)
	upper, hasUpper := subrange.Attr(godwarf.AttrUpperBound).Int()
	if hasLower && hasUpper && upper != 1<<32-1 && -maxBound < lower && lower <= upper && upper < maxBound {
		return upper - lower + 1
	}
	return number(subrange, godwarf.AttrCount)
}
