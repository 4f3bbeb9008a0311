package capture

import (
	"slices"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// variantOf evaluates x.Name, if x is a Rust enum with such a variant. The result has the fault Absent where x is of another.
// A variant with a single numbered field stands for that field, and one with no fields for its own name.
func variantOf(x Operand, name string) (Operand, bool) {
	variants := x.Type.Layout().Variants
	i := slices.IndexFunc(variants, func(v types.Variant) bool { return v.Name == name })
	if i < 0 {
		return x, false
	}
	inner := x.Field(variants[i].Member)
	switch fields := inner.Type.Fields(); {
	case len(fields) == 0:
		t := types.Integer(1, false)
		t.Enumerators = map[uint64]string{0: name}
		inner = lang.Computed(t, plan.Const(0), nil)
	case len(fields) == 1 && isTupleField(inner.Type, fields[0]):
		inner = inner.Field(fields[0])
	}
	holds, why := isVariant(x, variants[i])
	if why != nil {
		if inner.Type.Size == 0 { // which would otherwise be shown as an empty struct
			inner.Type = lang.Byte
		}
		return lang.Computed(inner.Type, nil, why), true
	}
	if inner.Type.Size == 0 { // it may have no location to carry the condition
		inner.Loc = loc.Memory(plan.Const(plan.NullPage))
	}
	inner.Loc = inner.Loc.Map(func(e plan.Expr) plan.Expr { return plan.If(holds, e, plan.Fail(plan.Absent)) })
	return inner, true
}

var errOtherVariant = loc.Absent{Code: value.CodeAbsent, Sentence: "the value is of another variant"}

// isVariant returns the condition that the enum x is of a variant.
func isVariant(x Operand, v types.Variant) (plan.Expr, error) {
	layout := x.Type.Layout()
	if layout.Tag == nil {
		only, err := onlyVariant(x.Type)
		if err == nil && only.Name != v.Name {
			err = errOtherVariant
		}
		return plan.Const(1), err
	}
	tag, bits := tagOf(x)
	word, err := tag.Word(int(bits), false)
	if err != nil {
		return nil, err
	}
	holds := selects(word, bits, layout, v)
	if holds == plan.Expr(plan.Const(0)) {
		return nil, errOtherVariant
	}
	return holds, nil
}

// ifPresent makes a struct or an array absent as a whole where a path to it meets another variant, or finds no key. One that is
// read from memory in one piece needs no help, but one in registers or of no size does.
func (b *Builder) ifPresent(x Operand, shape plan.Shape, c context) plan.Shape {
	_, inMemory := x.Loc.Address()
	if x.Type.Kind != types.Struct && x.Type.Kind != types.Array || inMemory && x.Type.Size != 0 || c.block.at != nil {
		return shape
	}
	var path plan.Expr
	x.Loc.Map(func(e plan.Expr) plan.Expr {
		if path == nil && plan.Any(e, mayBeAbsent) {
			path = e
		}
		return e
	})
	if path == nil {
		return shape
	}
	found, err := b.Add(plan.Capture{From: c.guard(path)})
	if err != nil {
		return Missing(err)
	}
	return plan.Choice{Tag: found, Case: func(uint64) plan.Shape { return shape }}
}

func mayBeAbsent(e plan.Expr) bool {
	_, isSearch := e.(plan.Find)
	return isSearch || e == plan.Expr(plan.Fail(plan.Absent))
}
