package capture

import (
	"cmp"
	"fmt"
	"math"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// isProjected reports whether x is a slice or a $walk, so that what follows applies to each element.
func isProjected(x Operand) bool {
	c, ok := x.View.(lang.Collection)
	return x.Slice != nil || ok && c.First != nil
}

// each applies an operation to x, or to each of its elements.
func each(x Operand, apply func(Operand) (Operand, error)) (Operand, error) {
	if !isProjected(x) {
		return apply(x)
	}
	c, _ := x.View.(lang.Collection)
	if x.Slice != nil {
		var why error
		if c, why = sliceAsCollection(*x.Slice); why != nil { // the operation may still be wrong for the type
			element, err := apply(lang.Computed(x.Slice.Elem, nil, why))
			return lang.Computed(types.ArrayOf(element.Type, types.Unknown), nil, why), err
		}
	}
	element, err := each(c.Value, apply)
	if err != nil {
		return element, err
	}
	if element.Type.Kind == types.Void && element.Slice == nil {
		return element, fmt.Errorf("its items are void; say how to read them, as in \":u32\"")
	}
	c.Value = element
	return projected(c, x.Loc), nil
}

// projected returns the operand of a collection that an expression has made from something at a location.
func projected(c lang.Collection, from loc.Location) Operand {
	return Operand{Type: types.ArrayOf(c.Value.Type, types.Unknown), Loc: from, View: c}
}

func sliceAsCollection(s lang.Sequence) (lang.Collection, error) {
	first, inMemory := s.First.Address()
	if why := cmp.Or(s.Why, s.First.Gone()); why != nil || !inMemory || s.Length == nil {
		return lang.Collection{}, cmp.Or[error](why, loc.Unsupported("the items are not in memory here"))
	}
	c := lang.Indexed(s.Length, func(i plan.Expr, keep func(plan.Expr) plan.Expr) Operand {
		s.First = loc.Memory(keep(plan.If(s.Length, first, plan.Const(0)))) // the pointer of an empty one may be null
		return s.At(i)
	})
	c.First = everything
	return c, nil
}

// everything is the First of a collection to all of whose elements an expression applies.
const everything = plan.Const(math.MaxUint64)

// walk evaluates $walk(head, link), which lists the pointers from head on until one is null or is head again.
func (ev Evaluator) walk(head Operand, link syntax.Node) (Operand, error) {
	head, _ = unwrapPointer(referent(head))
	if head.Type.Kind == types.Struct {
		head, _ = ev.pointerTo(head)
	}
	if head.Type.Kind != types.Pointer {
		return head, fmt.Errorf("$walk starts at a pointer or a struct, not at %v", head.Type)
	}
	first, why := head.Word()
	c := lang.Collection{Loop: plan.Loop{Shared: true}, First: everything}
	first = cmp.Or[plan.Expr](first, plan.Const(0))
	node, start, moved := c.Loop.Cursor(first), c.Loop.Cursor(first), c.Loop.Cursor(plan.Const(0))
	t := *head.Type
	t.Hex = true
	c.Value, c.Identity = lang.Computed(&t, node, nil), node
	next, err := ev.follow(c.Value, link)
	if err != nil {
		return next, err
	}
	if next, _ = unwrapPointer(next); next.Type.Kind != types.Pointer || next.Type.Elem().Kind != types.Void && next.Type.Elem().Tag != t.Elem().Tag {
		return next, fmt.Errorf("$walk follows a pointer to another %v, and this member is %v", t.Elem(), next.Type)
	}
	word, nextWhy := next.Word()
	if why = cmp.Or(why, nextWhy); why != nil {
		return Operand{Type: types.ArrayOf(&t, types.Unknown), Loc: loc.Nowhere(why), View: c}, nil
	}
	c.Loop.While = plan.Both(node, plan.If(moved, plan.Combine(plan.Ne, node, start), plan.Const(1)))
	c.Loop.Next[node], c.Loop.Next[moved] = word, plan.Const(1)
	return projected(c, head.Loc), nil
}

// follow returns the member of x that a name, or a path such as link.next, leads to.
func (ev Evaluator) follow(x Operand, path syntax.Node) (Operand, error) {
	switch n := path.(type) {
	case syntax.Ident:
		return ev.member(x, string(n))
	case syntax.Member:
		outer, err := ev.follow(x, n.X)
		if err != nil {
			return outer, err
		}
		return ev.member(outer, n.Name)
	}
	return x, fmt.Errorf("$walk takes the name of a member after its comma, as in \"$walk(head, next)\"")
}
