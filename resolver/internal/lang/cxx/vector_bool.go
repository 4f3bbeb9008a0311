package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

var boolType = types.Described("bool", types.Type{Kind: types.Bool, Size: 1}, nil, nil)

// bitVector describes std::vector<bool>, which fills each word from its lowest bit up. On a little-endian CPU the same
// holds for each byte.
func bitVector(x lang.Operand) lang.View {
	l := layout{object: x, elem: boolType}
	var first, length plan.Expr
	if x.Is("std::vector<") {
		first = l.word(x, "_M_impl._M_start._M_p")
		bytes := minus(l.word(x, "_M_impl._M_finish._M_p"), first)
		length = plan.Combine(plan.Add, plan.Combine(plan.Mul, bytes, plan.Const(8)), l.word(x, "_M_impl._M_finish._M_offset"))
	} else {
		first, length = l.word(x, "__begin_"), l.word(x, "__size_")
	}
	c := lang.Indexed(length, func(i plan.Expr, keep func(plan.Expr) plan.Expr) lang.Operand {
		eight := plan.Load{Addr: plan.Combine(plan.Add, keep(first), plan.Combine(plan.ShrU, i, plan.Const(3))), Size: 1}
		return lang.Computed(boolType, plan.Bits(plan.Combine(plan.ShrU, eight, plan.Bits(i, 0, 3, false)), 0, 1, false), nil)
	})
	c.Loop.Shared = true
	return l.view(c)
}
