package cxx

import (
	"math"
	"strconv"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
)

// span recognizes std::span.
func span(x lang.Operand) lang.View {
	if !x.Is("std::span<", "std::__1::span<") {
		return nil
	}
	l := layout{object: x}
	data := l.member(x, "_M_ptr", "__data_", "__data")
	l.elements(data.Type.Elem())
	s := lang.Sequence{First: loc.Memory(l.value(data)), Elem: l.elem}
	if length, ok := memberAt(x, "_M_extent._M_extent_value", "__size_", "__size"); ok {
		s.Length = l.value(length)
		return l.view(s)
	}
	// A static extent is the template's last argument, which clang writes as in 3UL.
	extent, err := strconv.ParseUint(strings.Trim(x.Type.Tag[strings.LastIndexByte(x.Type.Tag, ',')+1:], " >ULul"), 10, 64)
	l.require(err == nil && extent < math.MaxUint32)
	s.Length = plan.Const(extent)
	return l.view(s)
}
