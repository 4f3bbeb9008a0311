package capture

import (
	"cmp"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// isTextUnit reports whether a slice of this type is a string.
func isTextUnit(t *types.Type) bool { return isByte(t) || t.WideChar }

// wideText captures a string of wchar_t, char16_t or char32_t. No unit gives less than a byte of UTF-8, so max_string
// units are enough.
func (b *Builder) wideText(s lang.Sequence, c context) (plan.Shape, error) {
	at, inMemory := s.First.Address()
	if !inMemory {
		return nil, cmp.Or[error](s.First.Gone(), loc.Unsupported("the wide string is not in memory here"))
	}
	limit := min(b.Limits.MaxString, MaxBytes/int(s.Elem.Size))
	text := plan.WideText{Unit: int(s.Elem.Size), MaxString: b.Limits.MaxString}
	if text.UntilNUL = s.UntilNUL; s.Length == nil {
		s.Length = unitsBeforeNUL(at, s.Elem.Size, limit+1)
	}
	var err error
	if text.CaptureRef, err = b.bytes(s, at, s.Elem.Size, limit, c); err == nil {
		text.Max = b.Captures[text.Capture].Max
	}
	return text, err
}

// unitsBeforeNUL counts the units of a size at an address, up to the first that is 0 or up to a limit.
func unitsBeforeNUL(at plan.Expr, size int64, limit int) plan.Expr {
	loop := plan.Loop{While: plan.Const(1), Rounds: limit + 1}
	unit, count := loop.Cursor(at), loop.Cursor(plan.Const(0))
	loop.When = plan.If(plan.Combine(plan.LtU, count, plan.Const(limit)), plan.Not(plan.Load{Addr: unit, Size: uint8(size)}), plan.Const(1))
	loop.Next[unit], loop.Next[count] = plan.Plus(unit, size), plan.Plus(count, 1)
	return plan.Find{Loop: loop, Value: count}
}
