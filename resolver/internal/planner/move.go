package planner

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// moveTo moves a point to another instruction, passing the root of each of its expressions through change.
func moveTo(point *plan.Point, to addr.Link, change func(plan.Expr) plan.Expr) {
	pc, was := plan.Expr(plan.Reg(point.CPU.PC)), disasm.Here(point.CPU, to, point.Address)
	point.Address, point.Plan = to, point.Plan.Map(func(e plan.Expr) plan.Expr {
		return plan.Rewrite(change(e), func(e plan.Expr) plan.Expr {
			if e == pc {
				return was
			}
			return e
		})
	})
}

// maxSlide is how many instructions a point may move to get off one that takes no probe.
const maxSlide = 64

// ranksInByte keeps the points that land on one instruction in the order of those that they came from.
const ranksInByte = 2 * rankEdge

// avoidUnprobeable moves a point to a neighbour that runs exactly when its own instruction does, unless it is fixed. A
// move that keeps all its values is preferred.
func avoidUnprobeable(img *image.Image, point *plan.Point, fixed bool) error {
	in, ok := img.Text.Decode(point.Address)
	if !ok {
		return refuse("the bytes at %v are not an instruction", point.Address)
	}
	why := img.Text.Unprobeable(in)
	if why == "" && !img.Text.IsNop5(in) {
		return nil
	}
	g, i, inGraph := graphAt(img, in.At)
	if why == "" && inGraph && !g.RisksRedZone(i) {
		return nil
	}
	if inGraph && !fixed {
		own := *point
		if moveBack(point, g, i, false) || moveOn(point, g, i, false) || moveBack(point, g, i, true) || why != "" && moveOn(point, g, i, true) {
			point.Rank += int(own.Address-point.Address) * ranksInByte
			point.UserCode().Unmoved = unmoved(img, own, g, i, point.Address)
			return nil
		}
	}
	if why == "" {
		point.UserCode().RisksRedZone = true
		return nil
	}
	return refuse("no probe can be put at %v: %s; try a line or an address near it", in.At, why)
}

func graphAt(img *image.Image, at addr.Link) (g *disasm.Graph, i int, ok bool) {
	if fn := img.FuncAt(at); fn != nil {
		if g, err := fn.Graph(); err == nil {
			i, ok := g.Index(at)
			return g, i, ok
		}
	}
	return nil, 0, false
}

// unmoved returns a point as it was at instruction i, if it has moved on only past vector instructions, or else nil.
func unmoved(img *image.Image, own plan.Point, g *disasm.Graph, i int, to addr.Link) *plan.Move {
	end, _ := g.Index(to)
	offset, ok := img.FileOffset(own.Address)
	isOther := func(in disasm.Inst) bool { return !g.IsVector(in) && !in.Nop }
	if !ok || end < i || !g.IsVector(g.Insts[i]) || slices.ContainsFunc(g.Insts[i:end], isOther) {
		return nil
	}
	return &plan.Move{Address: own.Address, Offset: offset, Rank: own.Rank, Plan: own.Plan}
}

func takesProbe(g *disasm.Graph, i int) bool {
	return g.Unprobeable(g.Insts[i]) == "" && !g.RisksRedZone(i)
}

// isOnlyWayTo reports whether control reaches i only from the instruction before it.
func isOnlyWayTo(g *disasm.Graph, i int) bool {
	preds := g.Predecessors(i)
	return i > 0 && len(preds) == 1 && preds[0] == i-1 && g.Insts[i-1].End() == g.Insts[i].At
}

// moveBack moves a point to the last instruction before i that takes a probe, and has it compute the effects of those
// between. That instruction is a branch if atBranch is set, and the point then acts only when it is not taken.
func moveBack(point *plan.Point, g *disasm.Graph, i int, atBranch bool) bool {
	to := i
	for to == i || !takesProbe(g, to) {
		if i-to == maxSlide || !isOnlyWayTo(g, to) {
			return false
		}
		to--
	}
	first := g.Insts[to]
	run, when := g.Start(first.At), plan.Expr(nil)
	if atBranch {
		if when, _ = g.Takes(first, first.End()); first.Flow != disasm.Branch || when == nil {
			return false
		}
		run.At = first.End()
	}
	for run.At != point.Address {
		if !run.StepOver() {
			return false
		}
	}
	moved, pc, known := *point, plan.Reg(g.CPU.PC), true
	moveTo(&moved, first.At, func(e plan.Expr) plan.Expr {
		e, ok := run.Back(e, pc, pc)
		known = known && ok
		return e
	})
	if !known || run.HasStored() && (readsMemory(point.Plan) || readsMemory(moved.Plan)) {
		return false
	}
	onlyIf(moved.Plan, when)
	*point = moved
	return true
}

func readsMemory(p *plan.Plan) bool {
	isLoad := func(e plan.Expr) bool { _, ok := e.(plan.Load); return ok }
	return slices.ContainsFunc(p.Captures, func(c plan.Capture) bool { return c.Kind != plan.Word }) ||
		slices.ContainsFunc(p.Exprs(), func(e plan.Expr) bool { return plan.Any(e, isLoad) })
}

// runOn runs from instruction i to the next that takes a probe. Joins are the other ways into that stretch.
func runOn(g *disasm.Graph, i int) (run *disasm.State, joins []disasm.Edge, ok bool) {
	run = g.Start(g.Insts[i].At)
	for to := i; to == i || !takesProbe(g, to); {
		if to++; to-i > maxSlide || to == len(g.Insts) || !run.StepOver() || run.At != g.Insts[to].At {
			return nil, nil, false
		}
		for _, from := range g.Predecessors(to) {
			if from != to-1 {
				joins = append(joins, disasm.Edge{From: from, To: to})
			}
		}
	}
	return run, joins, true
}

// moveOn moves a point to the first instruction after i that takes a probe, if nothing else leads there.
func moveOn(point *plan.Point, g *disasm.Graph, i int, lossy bool) bool {
	run, joins, ok := runOn(g, i)
	return ok && joins == nil && forward(point, run, lossy)
}

// forward moves a point to the end of a run. If lossy is set, a value that is changed on the way is then not captured.
func forward(point *plan.Point, run *disasm.State, lossy bool) bool {
	kept := true
	rewrite := func(e plan.Expr) plan.Expr {
		if e == nil {
			return nil
		}
		e, ok := run.Forward(e)
		kept = kept && ok
		return e
	}
	moved := (&plan.Plan{Emit: point.Plan.Emit, Guard: point.Plan.Guard, Updates: point.Plan.Updates}).Map(rewrite)
	if !kept {
		return false
	}
	for _, c := range point.Plan.Captures {
		kept = c.Kind == plan.Word || c.From == nil || !run.MayHaveWritten(c.From, c.Max+1)
		if c.From, c.Len = rewrite(c.From), rewrite(c.Len); !kept && !lossy {
			return false
		}
		if !kept {
			c.From = plan.Fail(plan.Unset)
		}
		moved.Captures = append(moved.Captures, c)
	}
	point.Address, point.Plan = run.At, moved
	return true
}

// movePastJoins is the last resort for a point that settle refused, as at a vector instruction just before a loop. It moves
// the point on although jumps lead there too, and has it skip the hits that follow those.
func (b *builder) movePastJoins(img *image.Image, point *plan.Point) bool {
	g, i, ok := graphAt(img, point.Address)
	slot := slotJoined + b.joined
	if !ok || img.Kernel != nil || g.Unprobeable(g.Insts[i]) == "" || slot == scope.FirstSave {
		return false
	}
	run, joins, ok := runOn(g, i)
	if !ok || joins == nil || !run.Keeps(img.CPU.SP) || slices.ContainsFunc(joins, func(e disasm.Edge) bool {
		return e.From == disasm.Outside || !takesProbe(g, e.From)
	}) || !forward(point, run, true) {
		return false
	}
	b.joined++
	gate := &plan.Plan{}
	at := sites.Anchor{Position: scope.Position{Fn: img.FuncAt(run.Start), At: run.At}, Start: disasm.Start{Skip: joins}}
	if b.gate(gate, at, slot) != nil {
		return false
	}
	onlyIf(point.Plan, gate.Guard)
	point.Plan.Updates = append(point.Plan.Updates, gate.Updates...)
	point.Rank += int(run.Start-run.At) * ranksInByte
	return true
}

// onlyIf makes all that a plan does depend on a condition.
func onlyIf(p *plan.Plan, when plan.Expr) {
	if p.Emit {
		p.Guard = plan.Both(when, p.Guard)
	}
	for n, u := range p.Updates {
		p.Updates[n].When = plan.Both(when, u.When)
	}
}
