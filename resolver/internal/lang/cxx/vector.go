package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/libc"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// vector recognizes std::vector.
func vector(x lang.Operand) lang.View {
	switch {
	case x.Is("std::vector<bool,", "std::__1::vector<bool,"):
		return bitVector(x)
	case x.Is("std::vector<"):
		return checked(x, between(x, "_M_start", "_M_finish"), "_M_impl._M_end_of_storage")
	case x.Is("std::__1::vector<"):
		return checked(x, between(x, "__begin_", "__end_"), "__cap_", "__end_cap_.0")
	}
	return nil
}

// checked makes a vector's elements stale if they pass the end of its storage, which is at one of some paths, or once they are
// freed. A vector that grows frees them, and moves its pointers one by one. A destroyed vector points to them still.
func checked(x lang.Operand, view lang.View, storageEnd ...string) lang.View {
	s, ok := view.(lang.Sequence)
	first, inMemory := s.First.Address()
	if !ok || !inMemory || s.Length == nil {
		return view
	}
	s.Stale = plan.Both(s.Length, isLost(first, s.Length, s.Elem, x.Type.WordSize))
	l := layout{object: x}
	if end := l.word(x, storageEnd...); !l.unknown && l.why == nil {
		capacity := plan.Combine(plan.DivU, minus(end, first), plan.Const(s.Elem.Size))
		fits := plan.Both(plan.Combine(plan.LeU, first, end), plan.Combine(plan.LeU, s.Length, capacity))
		s.Stale = plan.If(fits, s.Stale, plan.Const(1))
	}
	return s
}

// isLost is libc.IsLost for a block that begins with so many elements.
func isLost(block, count plan.Expr, elem *types.Type, wordSize int) plan.Expr {
	written := plan.Expr(plan.Const(0))
	if size := leadingScalar(elem); size >= 4 || size > 0 && size == elem.Size {
		written = plan.Combine(plan.LeU, plan.Const(max(1, 4/size)), count)
	}
	return libc.IsLost(block, plan.Combine(plan.Mul, count, plan.Const(elem.Size)), written, wordSize)
}

// leadingScalar returns the size of the number or pointer with which a type begins, or 0 if it begins with something that a
// constructor may well leave unwritten, such as a union or an array.
func leadingScalar(t *types.Type) int64 {
	for range types.MaxNesting {
		if t.Kind == types.Int || t.Kind == types.Float || t.Kind == types.Pointer {
			return t.Size
		}
		var leading []types.Member
		for _, m := range t.Fields() {
			if m.Bit == 0 && m.Via == nil && m.Bits == 0 {
				leading = append(leading, m)
			}
		}
		if t.Kind != types.Struct || t.Union || len(leading) != 1 {
			break
		}
		t = leading[0].Type
	}
	return 0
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
