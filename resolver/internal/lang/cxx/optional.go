package cxx

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// optional recognizes std::optional.
func optional(x lang.Operand) lang.View {
	if !x.Is("std::optional<", "std::__1::optional<") {
		return nil
	}
	l := layout{object: x}
	engaged, value := l.member(x, "_M_payload._M_engaged", "__engaged_"), l.member(x, "_M_payload._M_payload._M_value", "__val_")
	l.require(engaged.Type.Kind == types.Bool)
	return l.view(lang.Variant{Index: engaged, First: 1, Alternatives: []lang.Operand{value}, Optional: true})
}
