package capture

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// maxChain is how many wrapped errors a walk captures.
const maxChain = 16

// withChain adds a walk along the errors that a dynamic value wraps. They take the place of those that speculative capture
// does not cover. A back end that has no loops leaves those unsupported.
func (b *Builder) withChain(outermost plan.Shape, d lang.Dynamic, c context) plan.Shape {
	defer func(was bool) { b.speculating = was }(b.speculating)
	b.speculating = true
	chain := d.Chain()
	link, _ := viewOf(chain.Value).(lang.Dynamic)
	at, _ := link.Data.Loc.Address()
	place := lang.Computed(types.Integer(8, false), at, nil)
	chain.Value, chain.First = Operand{Type: types.VoidType, Loc: place.Loc, Tuple: []Operand{place, chain.Value}}, plan.Const(maxChain)
	c.when, c.wrapped = plan.Both(c.when, d.NonNil), 1
	links, err := b.collection(chain, c)
	if err != nil {
		return outermost
	}
	return plan.Derived{Parts: []plan.Shape{outermost, links}, Compute: func(parts []value.Value) value.Value {
		if len(parts[1].Items) > 0 {
			byPlace := map[uint64]value.Value{}
			for _, link := range parts[1].Items {
				byPlace[link.Items[0].Bits] = link.Items[1]
			}
			graft(&parts[0], byPlace)
		}
		return parts[0]
	}}
}

// uncovered returns the shape of a dynamic value inside another that speculative capture did not cover. It is absent, but
// has the address of its data word in Bits, by which graft finds it.
func uncovered(d lang.Dynamic, c context) plan.Shape {
	at, inMemory := d.Data.Loc.Address()
	base, offset := plan.SplitOffset(at)
	if !inMemory || c.holder == nil || base != c.block.at {
		return Missing(errFrozen)
	}
	return plan.Derived{Parts: []plan.Shape{c.holder}, Compute: func(parts []value.Value) value.Value {
		return value.Value{Why: value.Reason(errFrozen), Bits: parts[0].Bits + uint64(offset)}
	}}
}

// graft replaces the uncovered values in v by the links at their addresses. It uses each link once, so that a cycle ends.
func graft(v *value.Value, links map[uint64]value.Value) {
	if link, ok := links[v.Bits]; ok && v.Kind == value.KindAbsent {
		delete(links, v.Bits)
		*v = link
	}
	for i := range v.Members {
		graft(&v.Members[i].Value, links)
	}
}
