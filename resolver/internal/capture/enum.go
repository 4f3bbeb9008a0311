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
		possible := slices.DeleteFunc(slices.Clone(layout.Variants), isUninhabited)
		if len(possible) != 1 {
			return nil, loc.Unsupported("the debug information does not say which variant %v is", x.Type)
		}
		return b.variant(x, possible[0], c), nil
	}
	tag := x.Field(*layout.Tag)
	bits := 8 * min(tag.Type.Size, 8)
	source, err := b.word(tag.Loc.Part(0, bits), bits, false, c)
	word, wordErr := tag.Loc.Word(int(bits), false)
	if err = cmp.Or(err, wordErr); err != nil {
		return nil, err
	}
	cases := map[uint64]plan.Shape{}
	var other plan.Shape = plan.Missing{Code: value.CodeUnreadable, Sentence: "its tag names no variant"}
	var matchesNoTag plan.Expr
	for _, v := range layout.Variants {
		if value := plan.Const(v.Value << (64 - bits) >> (64 - bits)); !v.Default {
			inner := c
			inner.when = plan.Both(c.when, plan.Combine(plan.Eq, word, value))
			cases[uint64(value)] = b.variant(x, v, inner)
			if differs := plan.Combine(plan.Ne, word, value); matchesNoTag == nil {
				matchesNoTag = differs
			} else {
				matchesNoTag = plan.Combine(plan.And, matchesNoTag, differs)
			}
		}
	}
	for _, v := range layout.Variants {
		if v.Default {
			c.when = plan.Both(c.when, matchesNoTag)
			other = b.variant(x, v, c)
		}
	}
	return plan.Choice{Tag: source, Case: func(tag uint64) plan.Shape {
		if shape, ok := cases[tag]; ok {
			return shape
		}
		return other
	}}, nil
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
