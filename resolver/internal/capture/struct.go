package capture

import (
	"cmp"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// aggregate captures a struct, or what a library has made of one.
func (b *Builder) aggregate(x Operand, c context) (plan.Shape, error) {
	if r, ok := container(x); ok {
		return b.list(r, c)
	}
	if p, ok := smartPointer(x); ok {
		return b.scalar(p, c)
	}
	if inner, ok := unwrapped(x); ok {
		return b.shape(inner, c), nil
	}
	layout := x.Type.Layout()
	switch {
	case layout.Incomplete:
		return nil, loc.Unsupported("the debug information only declares %v; with clang, build with -fstandalone-debug", x.Type)
	case isInterface(x.Type):
		return b.goInterface(x, c)
	}
	var s plan.Struct
	if at, ok := x.Loc.Address(); ok && x.Type.Size > 0 {
		if source, held := c.block.find(x.Loc, 8*x.Type.Size); held {
			s.Anchor = &source
		} else {
			size := min(x.Type.Size, maxBlock)
			source, err := b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: plan.Const(size), Max: int(size)})
			if err == nil {
				s.Anchor, c.block = &source, block{source, at, size}
			}
		}
	}
	if len(layout.Variants) > 0 {
		return b.enum(x, c)
	}
	return b.members(s, x, c), nil
}

// members adds the members of x to s. Those that Rust numbers become items.
func (b *Builder) members(s plan.Struct, x Operand, c context) plan.Struct {
	for _, m := range x.Type.Fields() {
		switch {
		case m.Artificial:
		case b.shapes > maxShapes:
			s.Cut = true
		case x.Type.Lang == types.Rust && strings.HasPrefix(m.Name, "__") && strings.Trim(m.Name, "_0123456789") == "":
			s.Items = append(s.Items, b.shape(x.Field(m), c))
		default:
			s.Fields = append(s.Fields, plan.Field{Name: m.Name, Shape: b.shape(x.Field(m), c)})
		}
	}
	return s
}

// enum captures a Rust enum. The pointers of a variant are followed only when the tag names it.
func (b *Builder) enum(x Operand, c context) (plan.Shape, error) {
	layout := x.Type.Layout()
	if layout.Tag == nil {
		possible := slices.DeleteFunc(slices.Clone(layout.Variants), func(v types.Variant) bool {
			return slices.ContainsFunc(v.Type.Fields(), func(m types.Member) bool { return m.Type.Layout().Never || m.Type.String() == "!" })
		})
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
	var unnumbered plan.Expr
	for _, v := range layout.Variants {
		if value := plan.Const(v.Value << (64 - bits) >> (64 - bits)); !v.Default {
			inner := c
			inner.when = plan.Both(c.when, plan.Combine(plan.Eq, word, value))
			cases[uint64(value)] = b.variant(x, v, inner)
			if differs := plan.Combine(plan.Ne, word, value); unnumbered == nil {
				unnumbered = differs
			} else {
				unnumbered = plan.Combine(plan.And, unnumbered, differs)
			}
		}
	}
	for _, v := range layout.Variants {
		if v.Default {
			c.when = plan.Both(c.when, unnumbered)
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

func (b *Builder) variant(x Operand, v types.Variant, c context) plan.Shape {
	name := plan.Known{Kind: value.KindEnum, Text: v.Name}
	if len(v.Type.Fields()) == 0 {
		return name
	}
	return b.members(plan.Struct{Fields: []plan.Field{{Name: "variant", Shape: name}}}, x.Field(v.Member), c)
}

// Tuple returns several results as one value. They are numbered from 0 in an expression, as in $retval[0].
func Tuple(results []Operand) Operand {
	spelled := make([]string, len(results))
	for i, r := range results {
		spelled[i] = r.Type.String()
	}
	x := Operand{Type: types.StructOf("("+strings.Join(spelled, ", ")+")", 0), tuple: results}
	for _, r := range results {
		x.Loc.Pieces = append(x.Loc.Pieces, r.Loc.Pieces...)
	}
	return x
}

func (b *Builder) tuple(results []Operand, c context) plan.Shape {
	s := plan.Struct{Fields: []plan.Field{{Name: "n", Shape: plan.Known{Kind: value.KindInt, Bits: uint64(len(results))}}}}
	for _, r := range results {
		s.Items = append(s.Items, b.shape(r, c))
	}
	return s
}
