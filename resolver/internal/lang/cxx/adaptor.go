package cxx

import "probescript/resolver/internal/lang"

// adaptor recognizes std::stack, std::queue and std::priority_queue, which the standard has keep a container named c.
func adaptor(x lang.Operand) lang.View {
	if !x.Is("std::stack<", "std::queue<", "std::priority_queue<", "std::__1::stack<", "std::__1::queue<", "std::__1::priority_queue<") {
		return nil
	}
	l := layout{object: x}
	return l.view(lang.Wrapper{Inner: l.member(x, "c")})
}
