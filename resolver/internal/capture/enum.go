package capture

import (
	"cmp"
	"slices"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// enum captures a Rust enum. The pointers of a variant are followed only when the tag selects that variant.
//
// Heuristic: niche tags. rustc may store the tag in values that a field cannot have, as Option<&T> uses null for None.
// It then gives the variant that owns the field no discriminant, and that variant holds whenever the tag matches no
// other.
func (b *Builder) enum(x Operand, c context) (plan.Shape, error) {
	layout := x.Type.Layout()
	if layout.Tag == nil {
		only, err := onlyVariant(x.Type)
		if err != nil {
			return nil, err
		}
		return b.variant(x, only, c), nil
	}
	tag, bits := tagOf(x)
	source, err := b.word(tag, bits, false, c)
	word, wordErr := tag.Word(int(bits), false)
	if err = cmp.Or(err, wordErr); err != nil {
		return nil, err
	}
	cases := map[uint64]plan.Shape{}
	var other plan.Shape = plan.Missing{Code: value.CodeUnreadable, Sentence: "its tag names no variant"}
	for _, v := range layout.Variants {
		inner := c
		inner.when = plan.Both(c.when, selects(word, bits, layout, v))
		if shape := b.variant(x, v, inner); v.Default {
			other = shape
		} else {
			cases[discriminant(v, bits)] = shape
		}
	}
	return plan.Choice{Tag: source, Case: func(tag uint64) plan.Shape {
		if shape, ok := cases[tag]; ok {
			return shape
		}
		return other
	}}, nil
}

// tagOf returns the bits that tell the variants of an enum apart, which are at most 64.
//
// Heuristic: tags of 128 bits. The low half is enough, unless the tag is a niche, as in Option<NonZeroU128>. A niche's
// values are small, so there a high half that is not 0 stands for the variant that owns the field.
func tagOf(x Operand) (tag loc.Location, bits int64) {
	layout := x.Type.Layout()
	whole := x.Field(*layout.Tag)
	bits = 8 * min(whole.Type.Size, 8)
	tag = whole.Loc.Part(0, bits)
	if whole.Type.Size <= 8 || !slices.ContainsFunc(layout.Variants, func(v types.Variant) bool { return v.Default }) {
		return tag, bits
	}
	low, lowWhy := tag.Word(64, false)
	high, highWhy := whole.Loc.Part(64, 64).Word(64, false)
	if why := cmp.Or(lowWhy, highWhy); why != nil {
		return loc.Nowhere(why), bits
	}
	const noVariant = plan.Const(1 << 63)
	return loc.Value(plan.If(high, noVariant, low), 64), bits
}

func discriminant(v types.Variant, bits int64) uint64 { return v.Value << (64 - bits) >> (64 - bits) }

// selects returns the condition that a tag of so many bits stands for a variant.
func selects(tag plan.Expr, bits int64, layout *types.Layout, v types.Variant) plan.Expr {
	if !v.Default {
		return plan.Combine(plan.Eq, tag, plan.Const(discriminant(v, bits)))
	}
	var others []uint64
	for _, other := range layout.Variants {
		if !other.Default {
			others = append(others, discriminant(other, bits))
		}
	}
	slices.Sort(others)
	var outside plan.Expr
	for len(others) > 0 { // one comparison for each run of values
		n := 1
		for n < len(others) && others[n] == others[n-1]+1 {
			n++
		}
		differs := plan.Combine(plan.Ne, tag, plan.Const(others[0]))
		if n > 1 {
			differs = plan.Combine(plan.LeU, plan.Const(n), plan.Combine(plan.Sub, tag, plan.Const(others[0])))
		}
		if outside != nil {
			differs = plan.Combine(plan.And, outside, differs)
		}
		outside, others = differs, others[n:]
	}
	return cmp.Or[plan.Expr](outside, plan.Const(1))
}

// onlyVariant returns the variant of an enum that has no tag.
func onlyVariant(t *types.Type) (types.Variant, error) {
	possible := slices.DeleteFunc(slices.Clone(t.Layout().Variants), isUninhabited)
	if len(possible) != 1 {
		return types.Variant{}, loc.Unsupported("the debug information does not say which variant %v is", t)
	}
	return possible[0], nil
}

// isUninhabited reports whether no value of a variant can exist.
//
// Heuristic: uninhabited variants. rustc gives no tag to an enum such as Result<T, Infallible>, in which only one
// variant can exist, but still describes all the variants. The one that exists is the one that has no field of the type
// ! or of an empty enum.
func isUninhabited(v types.Variant) bool {
	return slices.ContainsFunc(v.Type.Fields(), func(m types.Member) bool { return m.Type.Layout().Never || m.Type.String() == "!" })
}

func (b *Builder) variant(x Operand, v types.Variant, c context) plan.Shape {
	name := plan.Known{Kind: value.KindEnum, Text: v.Name}
	if len(v.Type.Fields()) == 0 {
		return name
	}
	return b.members(plan.Struct{Fields: []plan.Field{{Name: "variant", Shape: name}}}, x.Field(v.Member), c)
}
