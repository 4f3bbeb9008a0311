package planner

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
)

// guardSkippedEdges keeps a plan from firing after the edges in its anchor's Start.Skip.
//
// Heuristic: skipped edges. A compiler may make an anchor's instruction the target of a jump that starts no new call or
// pass, such as a loop's back edge. A silent point at each such jump sets a slot when the jump is taken, and the plan
// tests and clears it. The slot is keyed by the CFA. Without CFI the stack pointer serves, provided that nothing can
// change it before the anchor.
func (b *builder) guardSkippedEdges(p *plan.Plan, at sites.Anchor, slot plan.Slot) error {
	if len(at.Start.Skip) == 0 {
		return nil
	}
	g, _ := at.Fn.Graph() // the edges came from it
	keyAt := func(where addr.Link) (plan.Expr, error) {
		return scope.New(scope.Position{Fn: at.Fn, At: where}).Key()
	}
	if _, err := keyAt(g.Insts[at.Start.Skip[0].From].At); err != nil && onlyJumps(g, at.Start) {
		keyAt = func(addr.Link) (plan.Expr, error) { return plan.Reg(b.img.CPU.SP), nil }
	}
	for value, edges := range [][]disasm.Edge{at.Start.Rearm, at.Start.Skip} {
		for _, e := range edges {
			from := g.Insts[e.From]
			when, known := g.Takes(from, g.Insts[e.To].At)
			key, err := keyAt(from.At)
			if !known || err != nil {
				return refuse("a jump at %v leads back to %v, and there is no way to tell it from a new pass", from.At, at.At)
			}
			u := plan.Update{When: when, Slot: slot, Frame: key}
			if value == 1 {
				u.Value = plan.Const(1)
			}
			if err := b.add(b.point(at.Fn.Image, from.At, rankEdge, &plan.Plan{Updates: []plan.Update{u}})); err != nil {
				return err
			}
		}
	}
	key, err := keyAt(at.At)
	if err != nil {
		return refuse("a jump leads back to %v: %v", at.At, err)
	}
	p.Guard = plan.Both(p.Guard, plan.Not(isSet(slot, key)))
	p.Updates = append(p.Updates, plan.Update{Slot: slot, Frame: key})
	return nil
}

// onlyJumps reports whether all the skipped edges are jumps straight to the anchor, so that the stack pointer cannot
// change.
func onlyJumps(g *disasm.Graph, start disasm.Start) bool {
	for _, e := range start.Skip {
		if flow := g.Insts[e.From].Flow; flow != disasm.Jump && flow != disasm.Branch {
			return false
		}
	}
	return len(start.Rearm) == 0
}
