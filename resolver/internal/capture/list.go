package capture

import (
	"cmp"
	"fmt"
	"slices"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// list captures a sequence, as a string or as a list. An empty one needs no location.
func (b *Builder) list(s lang.Sequence, c context) (plan.Shape, error) {
	if s.Length == plan.Expr(plan.Const(0)) && s.Text {
		return plan.Known{Kind: value.KindString}, nil
	}
	if why := cmp.Or(s.Why, s.First.Gone()); why != nil && s.Length != plan.Expr(plan.Const(0)) {
		return nil, why
	}
	at, inMemory := s.First.Address()
	switch {
	case s.Text && s.Elem.WideChar:
		return b.wideText(s, c)
	case s.Text && inMemory:
		return b.text(s, at, c)
	case s.Text:
		return b.textOutsideMemory(s, c)
	case s.Length == nil:
		return nil, loc.Unsupported("its length is not known; give one, as in \"v[:8]\"")
	case s.Elem.Size < 0:
		return nil, loc.Unsupported("the size of %v is not known", s.Elem)
	case inMemory && s.Elem.Size > 0 && s.Elem.Size <= maxBlock && isFlat(s.Elem, types.MaxNesting, new(maxShapes)):
		return b.packed(s, at, c)
	case inMemory && !isConstant(s.Length) && isRecursive(s.Elem):
		return b.walked(s, c)
	}
	return b.unrolled(s, b.Limits.MaxItems, "", c)
}

// inBlock returns the source of a whole array that the enclosing block holds.
func inBlock(s lang.Sequence, size int64, limit int, c context) (plan.CaptureRef, bool) {
	n, constant := s.Length.(plan.Const)
	if !constant || n > plan.Const(limit) {
		return plan.CaptureRef{}, false
	}
	return c.block.find(s.First, 8*size*int64(n))
}

// bytes captures up to limit elements of a size.
func (b *Builder) bytes(s lang.Sequence, at plan.Expr, size int64, limit int, c context) (plan.CaptureRef, error) {
	if source, ok := inBlock(s, size, limit, c); ok {
		return source, nil
	}
	limit = min(limit, MaxBytes/int(size))
	if n, constant := s.Length.(plan.Const); constant && n < plan.Const(limit) {
		limit = int(n)
	}
	length := s.Length
	if size > 1 { // so that the product cannot wrap
		length = plan.If(plan.Combine(plan.LeU, length, plan.Const(limit)), length, plan.Const(limit+1))
	}
	length = plan.Combine(plan.Mul, length, plan.Const(size))
	return b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: length, Max: max(1, limit) * int(size)})
}

func (b *Builder) text(s lang.Sequence, at plan.Expr, c context) (plan.Shape, error) {
	text := plan.Text{UntilNUL: s.UntilNUL && s.Length != nil}
	var err error
	if s.Length == nil {
		text.CaptureRef, err = b.Add(plan.Capture{Kind: plan.CString, From: c.guard(at), Max: b.Limits.MaxString})
	} else {
		text.CaptureRef, err = b.bytes(s, at, 1, b.Limits.MaxString, c)
	}
	if err == nil {
		text.Max = b.Captures[text.Capture].Max
	}
	return text, err
}

// textOutsideMemory captures a string byte by byte.
//
// Heuristic: strings without an address. An optimizer may keep a short char array in registers, or describe a constant
// string by its bytes in the debug information (DW_AT_const_value, DW_OP_implicit_pointer). There is no memory to copy,
// so each byte is a capture of its own.
func (b *Builder) textOutsideMemory(s lang.Sequence, c context) (plan.Shape, error) {
	if s.Elem = lang.Byte; s.Length == nil {
		bits := int64(0)
		for _, p := range s.First.Pieces {
			if p.Why == nil {
				bits += min(p.Bits, 8*MaxBytes)
			}
		}
		s.Length = plan.Const(bits/8 + 1)
	}
	list, err := b.unrolled(s, b.Limits.MaxString, "see max_string", c)
	return plan.Spelled{List: list, UntilNUL: s.UntilNUL}, err
}

// packed captures a list of flat elements as one block.
func (b *Builder) packed(s lang.Sequence, at plan.Expr, c context) (plan.Shape, error) {
	source, err := b.bytes(s, at, s.Elem.Size, b.Limits.MaxItems, c)
	if err != nil {
		return nil, err
	}
	if source.Bits == 0 {
		c.block = block{source, at, MaxBytes}
	}
	list := plan.Packed{CaptureRef: source, Stride: int(s.Elem.Size), Item: b.shape(s.At(plan.Const(0)), c)}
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
		return !t.Elem().IsCharacter()
	case types.Reference:
		return false
	case types.Array:
		return depth > 0 && t.Count >= 0 && t.Count <= maxInnerItems && isFlat(t.Elem(), depth-1, budget)
	case types.Struct:
		if parts, ok := partsOf(t); ok && depth > 0 {
			return !slices.ContainsFunc(parts, func(x Operand) bool { return !isFlat(x.Type, depth-1, budget) })
		}
		if depth == 0 || hasIndirectView(t) || len(t.Layout().Variants) > 0 {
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

// unrolled captures up to limit elements, each with captures of its own, as elements that hold pointers need. It takes
// at most half of the room that is left in the plan. If the list is cut at limit, reason says why; it is empty where
// max_items is the cause.
func (b *Builder) unrolled(s lang.Sequence, limit int, reason string, c context) (plan.Shape, error) {
	n, constant := s.Length.(plan.Const)
	if !constant {
		if c.followed++; c.followed > maxFollowed {
			limit, reason = 0, "it lies too deep"
		}
	}
	if c.inList && !isByte(s.Elem) && limit >= maxInnerItems {
		limit, reason = maxInnerItems, "a list inside another takes no more, so capture it by itself"
	}
	length, err := b.Add(plan.Capture{From: c.guard(s.Length)})
	list := plan.List{Length: length, Limit: reason}
	floor := b.room() / 2
	for i := plan.Const(0); i < plan.Const(limit) && (!constant || i < n) && b.room() > floor; i++ {
		inner := c
		if inner.inList = true; !constant {
			inner.when = plan.Both(c.when, plan.Combine(plan.LtU, i, s.Length))
		}
		list.Items = append(list.Items, b.shape(s.At(i), inner))
	}
	if len(list.Items) < limit {
		list.Limit = "one event cannot hold more, so capture fewer values, or a slice"
	}
	return list, err
}
