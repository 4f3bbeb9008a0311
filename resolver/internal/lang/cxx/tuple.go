package cxx

import "probescript/resolver/internal/lang"

// tuple recognizes std::tuple. Each item lies in a base class of its own, as its one member or, if it is empty, its base.
func tuple(x lang.Operand) lang.View {
	l := layout{object: x}
	var holders []lang.Operand
	switch {
	case x.Is("std::tuple<>", "std::__1::tuple<>"):
	case x.Is("std::tuple<"):
		holders = l.gnuHolders()
	case x.Is("std::__1::tuple<"):
		impl := l.member(x, "__base_")
		for _, base := range impl.Type.Layout().Members {
			holders = append(holders, impl.Field(base))
		}
		l.require(holders != nil)
	default:
		return nil
	}
	var t lang.Tuple
	for _, holder := range holders {
		members := holder.Type.Layout().Members
		if l.require(holder.Is("std::_Head_base<", "std::__1::__tuple_leaf<") && len(members) == 1); !l.unknown {
			t.Items = append(t.Items, holder.Field(members[0]))
		}
	}
	return l.view(t)
}

// gnuHolders follows a chain of classes, each of which derives from the rest of the chain and then from one holder.
func (l *layout) gnuHolders() (holders []lang.Operand) {
	bases := l.object.Type.Layout().Members
	if l.require(len(bases) == 1); l.unknown {
		return nil
	}
	for impl := l.object.Field(bases[0]); ; impl = impl.Field(bases[0]) {
		bases = impl.Type.Layout().Members
		if l.require(impl.Is("std::_Tuple_impl<") && len(bases) >= 1 && len(bases) <= 2 && len(holders) < maxItems); l.unknown {
			return nil
		}
		if holders = append(holders, impl.Field(bases[len(bases)-1])); len(bases) == 1 {
			return holders
		}
	}
}
