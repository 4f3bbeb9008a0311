package planner

import (
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// movePastJoins is the last resort for a point that makeProbeable refused.
//
// Heuristic: moving past a join. A function may begin with a vector instruction and go straight into a loop, so that
// its first instruction that can be probed is the loop header. We move there anyway, and skip the hits that follow the
// other edges.
func (b *builder) movePastJoins(img *image.Image, point *plan.Point) bool {
	g, i, ok := graphAt(img, point.Address)
	slot := slotJoined + b.joined
	if !ok || img.Kernel != nil || g.Unprobeable(g.Insts[i]) == "" || slot == scope.FirstSave {
		return false
	}
	run, joins, ok := runForward(g, i)
	if !ok || joins == nil || !run.Keeps(img.CPU.SP) || slices.ContainsFunc(joins, func(e disasm.Edge) bool {
		return e.From == disasm.Outside || !takesProbe(g, e.From)
	}) || !rebaseToEnd(point, run, true) {
		return false
	}
	b.joined++
	skip := &plan.Plan{}
	at := sites.Anchor{Position: scope.Position{Fn: img.FuncAt(run.Start), At: run.At}, Start: disasm.Start{Skip: joins}}
	if b.guardSkippedEdges(skip, at, slot) != nil {
		return false
	}
	onlyIf(point.Plan, skip.Guard)
	point.Plan.Updates = append(point.Plan.Updates, skip.Updates...)
	point.Rank += int(run.Start-run.At) * ranksInByte
	return true
}
