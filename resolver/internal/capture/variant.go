package capture

import (
	"cmp"
	"slices"
	"strconv"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// alternatives captures what a variant holds. The pointers of an alternative are followed only when the index selects it.
func (b *Builder) alternatives(x Operand, v lang.Variant, c context) (plan.Shape, error) {
	bits := 8 * v.Index.Type.Size
	index, why := v.Index.Loc.Word(int(bits), false)
	if why != nil {
		return nil, why
	}
	c, _ = b.inOneBlock(x, c)
	source, err := b.word(v.Index.Loc, bits, false, c)
	cases := map[uint64]plan.Shape{v.None: plan.Missing{Code: value.CodeAbsent, Sentence: "it holds no value"}}
	for i, alternative := range v.Alternatives {
		inner, tag := c, v.First+uint64(i)
		inner.when = plan.Both(c.when, plan.Combine(plan.Eq, index, plan.Const(tag)))
		cases[tag] = b.shape(alternative, inner)
	}
	return plan.Choice{Tag: source, Case: func(tag uint64) plan.Shape {
		if shape, ok := cases[tag]; ok {
			return shape
		}
		return plan.Missing{Code: value.CodeUnreadable, Sentence: "its index names no alternative"}
	}}, err
}

// items captures a library's tuple.
func (b *Builder) items(x Operand, t lang.Tuple, c context) plan.Shape {
	var s plan.Struct
	c, s.Anchor = b.inOneBlock(x, c)
	for _, item := range t.Items {
		s.Items = append(s.Items, b.shape(item, c))
	}
	return s
}

// alternative returns one of a variant's alternatives, which is absent at a hit where the variant does not hold it.
func alternative(v lang.Variant, i int) Operand {
	x := v.Alternatives[i]
	index, why := v.Index.Loc.Word(int(8*v.Index.Type.Size), false)
	if why = cmp.Or(why, x.Loc.Gone()); why != nil {
		return lang.Computed(x.Type, nil, why)
	}
	holds := plan.Combine(plan.Eq, index, plan.Const(v.First+uint64(i)))
	x.Loc = x.Loc.Map(func(e plan.Expr) plan.Expr { return plan.If(holds, e, plan.Fail(plan.Absent)) })
	return x
}

// enclosed returns the value inside an optional or a wrapper. It returns any other operand unchanged, with false.
func enclosed(x Operand) (Operand, bool) {
	if w, ok := viewOf(x).(lang.Wrapper); ok {
		return w.Inner, true
	}
	return optionalValue(x)
}

// optionalValue is [enclosed] for optionals alone.
func optionalValue(x Operand) (Operand, bool) {
	if v, ok := viewOf(x).(lang.Variant); ok && v.Optional {
		return alternative(v, 0), true
	}
	return x, false
}

// contents looks through references, optionals and wrappers.
func contents(x Operand) Operand {
	for range types.MaxNesting {
		inner, ok := enclosed(referent(x))
		if x = inner; !ok {
			break
		}
	}
	return x
}

// numbered evaluates x.0 for an item of a library's tuple, or an alternative of a variant.
func numbered(x Operand, name string) (Operand, bool) {
	n, err := strconv.Atoi(name)
	if err != nil {
		return x, false
	}
	switch view := viewOf(x).(type) {
	case lang.Tuple:
		if n < len(view.Items) {
			return view.Items[n], true
		}
	case lang.Variant:
		if n < len(view.Alternatives) && !view.Optional {
			return alternative(view, n), true
		}
	}
	return x, false
}

// partsOf returns what a variant or a tuple is shown from. It is false for any other type.
func partsOf(t *types.Type) ([]Operand, bool) {
	switch view := viewOf(lang.InMemory(t, plan.Reg(0))).(type) {
	case lang.Tuple:
		return view.Items, true
	case lang.Variant:
		return slices.Concat(view.Alternatives, []Operand{view.Index}), true
	}
	return nil, false
}
