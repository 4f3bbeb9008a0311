package cxx

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// atomic recognizes std::atomic. An atomic pointer can be followed like a plain one.
func atomic(x lang.Operand) lang.View {
	if !x.Is("std::atomic<", "std::__1::atomic<") {
		return nil
	}
	l := layout{object: x}
	inner := l.member(x, "_M_i", "_M_base._M_i", "_M_b._M_p", "_M_fp", "__a_.__a_value")
	if inner.Type.Kind == types.Pointer && !inner.Type.Elem().IsCharacter() {
		return lang.Pointer{Raw: inner}
	}
	return l.view(lang.Wrapper{Inner: inner})
}
