package capture

import (
	"fmt"
	"strings"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// view captures what a view says that x stands for.
func (b *Builder) view(x Operand, view lang.View, c context) (plan.Shape, error) {
	switch view := view.(type) {
	case lang.Sequence:
		return b.vector(view, c)
	case lang.Collection:
		return b.collection(view, c)
	case lang.Pointer:
		return b.scalar(view.Raw, c)
	case lang.Wrapper:
		return b.shape(view.Inner, c), nil
	case lang.Variant:
		return b.alternatives(x, view, c)
	case lang.Tuple:
		return b.items(x, view, c), nil
	case lang.Dynamic:
		if b.Dynamic == nil {
			return nil, loc.Unsupported("the layout of %v is not known", x.Type)
		}
		return b.dynamic(view, c)
	case lang.TraitObject:
		return b.traitObject(view, c)
	case lang.TypeName:
		return b.typeName(view.Of, c)
	case lang.Derived:
		derived := plan.Derived{Compute: view.Compute}
		for _, part := range view.Parts {
			derived.Parts = append(derived.Parts, b.shape(part, c))
		}
		return derived, nil
	case lang.Symbol:
		return b.symbol(view, c)
	case lang.Absent:
		return nil, view.Why
	}
	panic(fmt.Sprintf("there is no case for the view %T", view))
}

// aggregate captures a struct. One in memory is read as one block, from which its members are decoded.
func (b *Builder) aggregate(x Operand, c context) (plan.Shape, error) {
	layout := x.Type.Layout()
	if layout.Incomplete {
		return nil, loc.Unsupported("the debug information only declares %v; with clang, build with -fstandalone-debug", x.Type)
	}
	var s plan.Struct
	c, s.Anchor = b.inOneBlock(x, c)
	if len(layout.Variants) > 0 {
		return b.enum(x, c)
	}
	return b.members(s, x, c), nil
}

const tupleFieldPrefix = "__"

// isTupleField reports whether m is a numbered field of a Rust tuple, tuple struct or tuple variant.
//
// Heuristic: tuple fields. rustc names them __0, __1 and so on in the debug information. They are shown as the items of
// a list, and an expression writes x.0 as the source does.
func isTupleField(t *types.Type, m types.Member) bool {
	return t.Lang == types.Rust && strings.HasPrefix(m.Name, tupleFieldPrefix) && strings.Trim(m.Name, "_0123456789") == ""
}

// members adds the members of x to s, except those that the compiler made up, such as the pointer to a virtual table.
func (b *Builder) members(s plan.Struct, x Operand, c context) plan.Struct {
	for _, m := range x.Type.Fields() {
		switch {
		case m.Artificial:
		case b.shapes > maxShapes:
			s.Cut = true
		case isTupleField(x.Type, m):
			s.Items = append(s.Items, b.shape(x.Field(m), c))
		default:
			s.Fields = append(s.Fields, plan.Field{Name: m.Name, Shape: b.shape(x.Field(m), c)})
		}
	}
	return s
}

// Tuple returns several results as one value. They are numbered from 0 in an expression, as in $retval[0].
func Tuple(results []Operand) Operand {
	spelled := make([]string, len(results))
	for i, r := range results {
		spelled[i] = r.Type.String()
	}
	x := Operand{Type: types.StructOf("("+strings.Join(spelled, ", ")+")", 0), Tuple: results}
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
