package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// vector recognizes std::vector.
func vector(x lang.Operand) lang.View {
	switch {
	case x.Is("std::vector<bool,", "std::__1::vector<bool,"):
		return bitVector(x)
	case x.Is("std::vector<"):
		return between(x, "_M_start", "_M_finish")
	case x.Is("std::__1::vector<"):
		return between(x, "__begin_", "__end_")
	}
	return nil
}

// between is [lang.Between], also for strings whose size the debug information lacks.
func between(x lang.Operand, begin, end string) lang.View {
	first, ok := x.Find(begin, types.Pointer)
	if !ok || first.Type.Elem().Size > 0 {
		return lang.Between(x, begin, end)
	}
	l := layout{object: x}
	size := l.elements(first.Type.Elem())
	last, ok := x.Find(end, types.Pointer)
	l.require(ok)
	low, high := l.value(first), l.value(last)
	return l.view(lang.Sequence{First: loc.Memory(low), Elem: l.elem, Length: plan.Combine(plan.DivU, minus(high, low), size)})
}
