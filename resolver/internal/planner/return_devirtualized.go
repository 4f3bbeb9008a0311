package planner

import (
	godwarf "debug/dwarf"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
)

// Heuristic: speculative devirtualization. gcc guesses the target of a virtual call, and inlines it behind a test of
// the vtable. Inlined calls normally have no %return, but here that would make the events depend on which classes a
// unit happens to see. So we report the return at the first instruction from which none of the call's code can be
// reached.

// IsDevirtualized reports whether an entry is that of an inlined call of a virtual method, whose return BuildReturn follows.
func IsDevirtualized(entry sites.Anchor, r Request) bool {
	virtuality, _ := entry.Scope.Attr(godwarf.AttrVirtuality).Uint()
	return entry.IsInlined() && virtuality != 0 && !r.Uretprobe && entry.Fn.Image.CPU != arch.ARM && len(entry.Start.Skip) == 0
}

// findInlinedExits finds the instructions at which an inlined call is over.
func (x *exits) findInlinedExits() error {
	g, _ := x.Fn.Graph() // the entry came from it
	entry, _ := g.Index(x.At)
	inside, seen := inlinedBody(g, entry, x.Scope.Ranges()), map[int]bool{}
	for work := []int{entry}; len(work) > 0; work = work[1:] {
		in, next := g.Insts[work[0]], g.Successors(work[0])
		if in.Flow == disasm.Return || in.Flow == disasm.Jump && len(next) == 0 {
			at := sites.Anchor{Position: scope.Position{Fn: x.Fn, At: in.At}, Rank: rankReturn}
			x.found = append(x.found, exit{Anchor: at, cfa: x.cfaAtRet(), early: in.Flow == disasm.Jump, inlined: true})
		}
		for _, to := range next {
			switch {
			case seen[to], g.Insts[to].Flow == disasm.Stop:
			case inside[to] && to != entry:
				work = append(work, to)
			default:
				rule, known := scope.CFARule(x.Fn, g.Insts[to].At)
				if !known || rule.Expr != nil {
					return refuse("the frame at %v, where its inlined call ends, is not known", g.Insts[to].At)
				}
				at := sites.Anchor{Position: scope.Position{Fn: x.Fn, At: g.Insts[to].At}, Rank: rankSave - 2}
				x.found = append(x.found, exit{Anchor: at, cfa: plan.Plus(plan.Reg(rule.Reg), rule.Offset), inlined: true})
			}
			seen[to] = true
		}
	}
	if len(x.found) == 0 {
		return refuse("it never returns")
	}
	return nil
}

// inlinedBody returns the instructions from which some of the inlined call's code can be reached without passing its
// entry.
func inlinedBody(g *disasm.Graph, entry int, code []addr.Range) map[int]bool {
	inside := map[int]bool{disasm.Outside: true, entry: true}
	var work []int
	for _, r := range code {
		for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
			work = append(work, i)
		}
	}
	for ; len(work) > 0; work = work[1:] {
		if i := work[0]; !inside[i] {
			inside[i], work = true, append(work, g.Predecessors(i)...)
		}
	}
	return inside
}
