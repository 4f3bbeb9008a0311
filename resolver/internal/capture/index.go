package capture

import (
	"cmp"
	"fmt"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// elements returns the sequence that x is, or points to.
//
// Heuristic: pointers to arrays. Go and Rust index a pointer to an array as the array itself, while in C p[1] is the
// next whole array.
func elements(x Operand) (lang.Sequence, bool) {
	x = contents(x)
	switch view := viewOf(x).(type) {
	case lang.Sequence:
		return view, true
	case lang.Pointer:
		x = view.Raw
	}
	t, elem := x.Type, x.Type.Elem()
	switch {
	case t.Kind == types.Array:
		return lang.Array(x), true
	case t.Kind == types.Pointer && elem.Kind == types.Array && (t.Lang != types.C || elem.Descriptor):
		return elements(x.Pointee())
	case t.Kind == types.Pointer || t.Untyped:
		return lang.Sequence{First: x.Pointee().Loc, Elem: elem, Text: elem.IsCharacter(), UntilNUL: elem.IsCharacter()}, true
	}
	return lang.Sequence{}, false
}

func isByte(t *types.Type) bool { return t.Kind == types.Void || t.Kind == types.Int && t.Size == 1 }

// subscript evaluates x[at], which looks up a key if x is a map.
func (ev Evaluator) subscript(x Operand, at syntax.Node) (Operand, error) {
	x = containerIn(x)
	c, ok := collectionOf(x)
	switch {
	case ok && c.Key != nil:
		return ev.lookUp(c, at)
	case ok:
		return ev.withNumber(x, at, func(_ Operand, i number) (Operand, error) { return nth(c, i), nil })
	}
	if absent, ok := viewOf(contents(x)).(lang.Absent); ok {
		return lang.Computed(cmp.Or(absent.Elem, x.Type), nil, absent.Why), nil
	}
	return ev.withNumber(x, at, ev.index)
}

// index evaluates x[i]. An index that is out of bounds is an error if it is a constant, and otherwise makes the value
// absent.
//
// Heuristic: untyped words. A register or a symbol without debug information is indexed as a pointer to words. In Go,
// though, an index of $retval selects one of several results, and only debug information says which registers each of
// them takes.
func (ev Evaluator) index(x Operand, i number) (Operand, error) {
	n, constant := i.word.(plan.Const)
	if !constant && x.Type.Kind == types.Array {
		x = ev.requireHome(x)
	}
	if constant && n < plan.Const(len(x.Tuple)) {
		return x.Tuple[n], nil
	}
	s, ok := elements(x)
	switch {
	case !ok:
		return x, fmt.Errorf("%v cannot be indexed", x.Type)
	case x.Type.Untyped && x.Type.Lang == types.Go:
		return lang.Computed(x.Type, nil, cmp.Or[error](x.Loc.Gone(), loc.Unsupported("only debug information says where each of Go's results is; name a register"))), nil
	case x.Type.Untyped:
		s.Elem = x.Type
	case s.Elem.Kind == types.Void:
		return x, fmt.Errorf("%v cannot be indexed; cast it, as in \"((char *)p)[0]\"", x.Type)
	}
	if why := cmp.Or(i.why, s.Why); why != nil {
		return lang.Computed(s.Elem, nil, why), nil
	}
	ev.relyOn(s)
	elem := s.At(i.word)
	if s.Length == nil || isStructHack(x.Type, s.Length) {
		return elem, nil
	}
	inside := plan.Combine(plan.LtU, i.word, s.Length)
	if inside == plan.Expr(plan.Const(0)) {
		return x, fmt.Errorf("the index %d is outside %v", int64(i.word.(plan.Const)), x.Type)
	}
	elem.Loc = elem.Loc.Map(func(e plan.Expr) plan.Expr { return plan.If(inside, e, plan.Fail(plan.Undefined)) })
	return elem, nil
}

// slice evaluates x[:n]. The result is a string if the elements are bytes.
func (ev Evaluator) slice(x Operand, n number) (Operand, error) {
	x = containerIn(x)
	if c, ok := collectionOf(x); ok {
		c.First = everything
		if n.why != nil {
			return projected(c, loc.Nowhere(n.why)), nil
		}
		c.First = nonNegative(n)
		return projected(c, referent(x).Loc), nil
	}
	s, ok := elements(x)
	if absent, isAbsent := viewOf(contents(x)).(lang.Absent); isAbsent {
		s, ok = lang.Sequence{First: loc.Nowhere(absent.Why), Elem: cmp.Or(absent.Elem, x.Type), Why: absent.Why}, true
	}
	if !ok {
		return x, fmt.Errorf("%v cannot be sliced", x.Type)
	}
	s.Why = cmp.Or(n.why, s.Why)
	if s.Why == nil {
		length := nonNegative(n)
		if s.Length != nil && (x.Type.Kind != types.Array || !isStructHack(x.Type, plan.Const(x.Type.Count))) {
			length = plan.If(plan.Combine(plan.LtU, length, s.Length), length, s.Length)
		}
		s.Length = length
	}
	s.Text, s.UntilNUL = isTextUnit(s.Elem), false
	ev.relyOn(s)
	s.Stale = nil
	x.Slice = &s
	return x, nil
}

// isStructHack reports whether an array of this type and length may have more elements than it declares.
//
// Heuristic: the struct hack. C before C99 ends a struct with an array of one element, and allocates more. Compilers
// describe that as any other array, so in C and C++ an index or a slice may go past a length of 1. Any other length is
// enforced.
func isStructHack(t *types.Type, length plan.Expr) bool {
	return t.Lang == types.C && length == plan.Expr(plan.Const(1))
}

// nonNegative returns the length of a slice, which is 0 where n is negative.
//
// Heuristic: error results as lengths. buf[:$retval] is common, and the result of a failed read is -1. Without debug
// information that result is a whole register with no type, so such a register counts as signed too.
func nonNegative(n number) plan.Expr {
	if _, isRegister := n.word.(plan.Reg); n.signed || isRegister {
		return plan.If(plan.Combine(plan.LtS, n.word, plan.Const(0)), plan.Const(0), n.word)
	}
	return n.word
}

// asString evaluates x:string.
//
// Heuristic: terminated strings. A pointer, an integer that is used as one, and an array in C end at the first NUL. A
// slice, and an array in Go or Rust, have a length of their own and may contain NULs.
func (ev Evaluator) asString(x Operand) (Operand, error) {
	if x.Slice == nil && referent(x).Type.Kind == types.Int {
		x = readAs(x, types.Raw(ev.CPU.WordSize))
	}
	s, ok := elements(x)
	switch {
	case x.Slice != nil:
		s = *x.Slice
	case !ok:
		return x, fmt.Errorf("%v cannot be read as a string; a pointer or an array can", x.Type)
	case s.Length == nil || x.Type.Kind == types.Array && x.Type.Lang == types.C:
		s.UntilNUL = true
	}
	if s.Length != nil && !isTextUnit(s.Elem) {
		return x, fmt.Errorf("the elements of %v are not bytes, so it cannot be read as a string", x.Type)
	}
	s.Text = true
	x.Slice = &s
	return x, nil
}
