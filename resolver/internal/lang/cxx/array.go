package cxx

import (
	"regexp"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// noElements matches the name of an array of length 0. That still takes room, and libc++ fills it with an array of bytes.
var noElements = regexp.MustCompile(`, 0[UL]*>$`)

// array recognizes std::array, which wraps a plain array.
func array(x lang.Operand) lang.View {
	switch {
	case x.Is("std::array<", "std::__1::array<") && noElements.MatchString(x.Type.Tag):
		elem := argument(x.Type, 0)
		if elem.Size <= 0 {
			elem = lang.Byte
		}
		return lang.Sequence{First: x.Loc, Elem: elem, Length: plan.Const(0)}
	case x.Is("std::array<"):
		return arrayIn(x, "_M_elems")
	case x.Is("std::__1::array<"):
		return arrayIn(x, "__elems_")
	}
	return nil
}

func arrayIn(x lang.Operand, member string) lang.View {
	elems, ok := x.Find(member, types.Array)
	if !ok {
		return nil
	}
	return lang.Array(elems)
}
