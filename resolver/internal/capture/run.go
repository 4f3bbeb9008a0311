package capture

import (
	"cmp"
	"fmt"

	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// run is elements that lie one after another: an array, a slice, a vector or a string.
type run struct {
	// first is where the first element lies, and the others after it.
	first loc.Location
	elem  *types.Type
	// length counts the elements. It is nil where nothing says.
	length plan.Expr
	// text says that the elements are the bytes of a string, and untilNUL that a NUL ends it.
	text, untilNUL bool
	// why is set if the length is absent.
	why error
}

var errDescriptor = loc.Unsupported("the array has a descriptor or a stride, and its elements are not looked for")

// elements returns the run that x is, or points to.
func elements(x Operand) (run, bool) {
	x = referent(x)
	if r, ok := container(x); ok {
		return r, true
	}
	if p, ok := smartPointer(x); ok {
		x = p
	}
	r := run{elem: x.Type.Elem(), text: x.Type.Elem().Char, untilNUL: x.Type.Elem().Char}
	switch {
	case x.Type.Descriptor:
		r.first, r.why = loc.Nowhere(errDescriptor), errDescriptor
	case x.Type.Kind == types.Array:
		if r.first = x.Loc; x.Type.Count > 0 || x.Type.Count == 0 && x.Type.Lang != types.C {
			r.length = plan.Const(x.Type.Count)
		} else if x.Length != nil && x.Length.Loc.Gone() == nil {
			r.length, r.why = x.Length.Word()
		}
	case x.Type.Kind == types.Pointer && r.elem.Kind == types.Array && (x.Type.Lang != types.C || r.elem.Descriptor):
		return elements(Pointee(x))
	case x.Type.Kind == types.Pointer || x.Type.Untyped:
		r.first = Pointee(x).Loc
	default:
		return r, false
	}
	return r, true
}

func isByte(t *types.Type) bool { return t.Kind == types.Void || t.Kind == types.Int && t.Size == 1 }

// at returns element i, which must exist.
func (r run) at(i plan.Expr) Operand {
	size := r.elem.Size
	if size < 0 {
		return computed(r.elem, nil, loc.Unsupported("the size of %v is not known", r.elem))
	}
	if n, ok := i.(plan.Const); ok && int64(n) >= 0 && n < 1<<32 {
		return Operand{Type: r.elem, Loc: r.first.Part(8*size*int64(n), 8*size)}
	}
	base, ok := r.first.Address()
	if !ok {
		return computed(r.elem, nil, cmp.Or[error](r.first.Gone(), loc.Unsupported("the array is not in memory here, so its index must be a number")))
	}
	return inMemory(r.elem, plan.Combine(plan.Add, base, plan.Combine(plan.Mul, i, plan.Const(size))), nil)
}

func (ev Evaluator) index(x Operand, i number) (Operand, error) {
	n, constant := i.word.(plan.Const)
	if !constant && x.Type.Kind == types.Array {
		x = ev.atHome(x)
	}
	if constant && n < plan.Const(len(x.tuple)) {
		return x.tuple[n], nil
	}
	r, ok := elements(x)
	switch {
	case !ok:
		return x, fmt.Errorf("%v cannot be indexed", x.Type)
	case x.Type.Untyped && x.Type.Lang == types.Go:
		return computed(x.Type, nil, cmp.Or[error](x.Loc.Gone(), loc.Unsupported("only debug information says where each of Go's results is; name a register"))), nil
	case x.Type.Untyped:
		r.elem = x.Type
	case r.elem.Kind == types.Void:
		return x, fmt.Errorf("%v cannot be indexed; cast it, as in \"((char *)p)[0]\"", x.Type)
	}
	if why := cmp.Or(i.why, r.why); why != nil {
		return computed(r.elem, nil, why), nil
	}
	elem := r.at(i.word)
	// An array of one is how older C declares a tail of any length.
	if r.length == nil || r.length == plan.Expr(plan.Const(1)) && x.Type.Lang == types.C {
		return elem, nil
	}
	inside := plan.Combine(plan.LtU, i.word, r.length)
	if inside == plan.Expr(plan.Const(0)) {
		return x, fmt.Errorf("the index %d is outside %v", int64(i.word.(plan.Const)), x.Type)
	}
	elem.Loc = elem.Loc.Map(func(e plan.Expr) plan.Expr { return plan.If(inside, e, plan.Fail(plan.Undefined)) })
	return elem, nil
}

func (ev Evaluator) slice(x Operand, n number) (Operand, error) {
	r, ok := elements(x)
	if !ok {
		return x, fmt.Errorf("%v cannot be sliced", x.Type)
	}
	if r.why = cmp.Or(n.why, r.why); r.why == nil {
		length := n.word
		if n.signed || isRaw(length) {
			length = plan.If(plan.Combine(plan.LtS, length, plan.Const(0)), plan.Const(0), length)
		}
		if r.length != nil && (x.Type.Kind != types.Array || x.Type.Count != 1 || x.Type.Lang != types.C) {
			length = plan.If(plan.Combine(plan.LtU, length, r.length), length, r.length)
		}
		r.length = length
	}
	r.text, r.untilNUL = isByte(r.elem), false
	x.run = &r
	return x, nil
}

// isRaw reports whether a length may be a whole register of unknown type, and so negative.
func isRaw(length plan.Expr) bool {
	_, whole := length.(plan.Reg)
	return whole
}

func (ev Evaluator) asString(x Operand) (Operand, error) {
	if x.run == nil && referent(x).Type.Kind == types.Int {
		x = readAs(x, types.Raw(ev.CPU.WordSize))
	}
	r, ok := elements(x)
	switch {
	case x.run != nil:
		r = *x.run
	case !ok:
		return x, fmt.Errorf("%v cannot be read as a string; a pointer or an array can", x.Type)
	case r.length == nil || x.Type.Kind == types.Array && x.Type.Lang == types.C:
		r.untilNUL = true
	}
	if r.length != nil && !isByte(r.elem) {
		return x, fmt.Errorf("the elements of %v are not bytes, so it cannot be read as a string", x.Type)
	}
	r.text = true
	x.run = &r
	return x, nil
}

// IsSlice reports whether the expression itself said how many elements to read.
func (x Operand) IsSlice() bool { return x.run != nil }
