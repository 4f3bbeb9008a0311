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
		s.Length = unitsBeforeNUL(at, s.Elem.Size, plan.Const(limit+1))
	}
	var err error
	if text.CaptureRef, err = b.bytes(s, at, s.Elem.Size, limit, c); err == nil {
		text.Max = b.Captures[text.Capture].Max
	}
	return text, err
}
