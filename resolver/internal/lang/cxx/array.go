package cxx

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// array recognizes std::array, which wraps a plain array.
func array(x lang.Operand) lang.View {
	switch {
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
