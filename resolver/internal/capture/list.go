package capture

import (
	"cmp"
	"fmt"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// list captures a run, as a string or as a list.
func (b *Builder) list(r run, c context) (plan.Shape, error) {
	if r.length == plan.Expr(plan.Const(0)) && r.text {
		return plan.Known{Kind: value.KindString}, nil
	}
	if why := cmp.Or(r.why, r.first.Gone()); why != nil && r.length != plan.Expr(plan.Const(0)) {
		return nil, why
	}
	at, inMemory := r.first.Address()
	switch {
	case r.text && inMemory:
		return b.text(r, at, c)
	case r.text:
		return b.spelled(r, c)
	case r.length == nil:
		return nil, loc.Unsupported("its length is not known; give one, as in \"v[:8]\"")
	case r.elem.Size < 0:
		return nil, loc.Unsupported("the size of %v is not known", r.elem)
	case inMemory && r.elem.Size > 0 && r.elem.Size <= maxBlock && isFlat(r.elem, types.MaxNesting, new(maxShapes)):
		return b.packed(r, at, c)
	}
	return b.unrolled(r, b.Limits.MaxItems, "", c)
}

// inBlock returns the source of a whole array that the enclosing block holds.
func (r run) inBlock(size int64, most int, c context) (plan.CaptureRef, bool) {
	n, constant := r.length.(plan.Const)
	if !constant || n > plan.Const(most) {
		return plan.CaptureRef{}, false
	}
	return c.block.find(r.first, 8*size*int64(n))
}

// bytes captures up to most elements of a size.
func (b *Builder) bytes(r run, at plan.Expr, size int64, most int, c context) (plan.CaptureRef, error) {
	if source, ok := r.inBlock(size, most, c); ok {
		return source, nil
	}
	most = min(most, MaxBytes/int(size))
	if n, constant := r.length.(plan.Const); constant && n < plan.Const(most) {
		most = int(n)
	}
	length := r.length
	if size > 1 { // so that the product cannot wrap
		length = plan.If(plan.Combine(plan.LeU, length, plan.Const(most)), length, plan.Const(most+1))
	}
	length = plan.Combine(plan.Mul, length, plan.Const(size))
	return b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: length, Max: max(1, most) * int(size)})
}

func (b *Builder) text(r run, at plan.Expr, c context) (plan.Shape, error) {
	text := plan.Text{UntilNUL: r.untilNUL && r.length != nil}
	var err error
	if r.length == nil {
		text.CaptureRef, err = b.Add(plan.Capture{Kind: plan.CString, From: c.guard(at), Max: b.Limits.MaxString})
	} else {
		text.CaptureRef, err = b.bytes(r, at, 1, b.Limits.MaxString, c)
	}
	if err == nil {
		text.Max = b.Captures[text.Capture].Max
	}
	return text, err
}

// spelled captures a string that lies in registers, or in the debug information itself.
func (b *Builder) spelled(r run, c context) (plan.Shape, error) {
	if r.elem = byteType; r.length == nil {
		bits := int64(0)
		for _, p := range r.first.Pieces {
			if p.Why == nil {
				bits += min(p.Bits, 8*MaxBytes)
			}
		}
		r.length = plan.Const(bits/8 + 1)
	}
	list, err := b.unrolled(r, b.Limits.MaxString, "see max_string", c)
	return plan.Spelled{List: list, UntilNUL: r.untilNUL}, err
}

func (b *Builder) packed(r run, at plan.Expr, c context) (plan.Shape, error) {
	source, err := b.bytes(r, at, r.elem.Size, b.Limits.MaxItems, c)
	if err != nil {
		return nil, err
	}
	if source.Bits == 0 {
		c.block = block{source, at, MaxBytes}
	}
	list := plan.Packed{CaptureRef: source, Stride: int(r.elem.Size), Item: b.shape(r.at(plan.Const(0)), c)}
	if MaxBytes/list.Stride <= b.Limits.MaxItems {
		list.Limit = fmt.Sprintf("one list takes at most %d KiB", MaxBytes>>10)
	}
	return list, nil
}

// isFlat reports whether a value can be decoded from its own bytes alone. It looks at no more than budget parts, since
// unions let a small type have billions.
func isFlat(t *types.Type, depth int, budget *int) bool {
	if *budget--; *budget < 0 {
		return false
	}
	switch t.Kind {
	case types.Pointer:
		return !t.Elem().Char
	case types.Reference:
		return false
	case types.Array:
		return depth > 0 && t.Count >= 0 && t.Count <= maxInnerItems && isFlat(t.Elem(), depth-1, budget)
	case types.Struct:
		if depth == 0 || isLibrary(t) || len(t.Layout().Variants) > 0 {
			return false
		}
		for _, m := range t.Fields() {
			if m.Via != nil || !isFlat(m.Type, depth-1, budget) {
				return false
			}
		}
	}
	return true
}

// unrolled captures each element by itself. limit is the plan.List.Limit that most stands for.
func (b *Builder) unrolled(r run, most int, limit string, c context) (plan.Shape, error) {
	n, constant := r.length.(plan.Const)
	if !constant {
		if c.followed++; c.followed > maxFollowed {
			most, limit = 0, "it lies too deep"
		}
	}
	if c.inList && !isByte(r.elem) && most >= maxInnerItems {
		most, limit = maxInnerItems, "a list inside another takes no more, so capture it by itself"
	}
	length, err := b.Add(plan.Capture{From: c.guard(r.length)})
	list := plan.List{Length: length, Limit: limit}
	floor := b.room() / 2
	for i := plan.Const(0); i < plan.Const(most) && (!constant || i < n) && b.room() > floor; i++ {
		inner := c
		if inner.inList = true; !constant {
			inner.when = plan.Both(c.when, plan.Combine(plan.LtU, i, r.length))
		}
		list.Items = append(list.Items, b.shape(r.at(i), inner))
	}
	if len(list.Items) < most {
		list.Limit = "one event cannot hold more, so capture fewer values, or a slice"
	}
	return list, err
}
