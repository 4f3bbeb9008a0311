package planner

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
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

// maxMoveDistance bounds how many instructions a point may move to get off one that cannot be probed. Past it the
// anchor is refused.
const maxMoveDistance = 64

// ranksInByte spaces ranks so that points which move to one instruction keep the order of their original addresses.
const ranksInByte = 2 * rankEdge

// avoidUnprobeable moves a point off an instruction that cannot be probed, unless the point is fixed.
//
// Heuristic: equivalent neighbour. Compilers emit instructions that uprobes reject or mishandle, such as those with a
// lock prefix, many vector instructions, and a 5-byte nop in a function that uses the red zone. We move to a neighbour
// that runs exactly when the original does, and rewrite the plan for it. In order of preference that is: an earlier
// instruction, a later one, the branch that falls through to it, and a later one at which some values are lost.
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
		if moveBack(point, g, i, false) || moveForward(point, g, i, false) || moveBack(point, g, i, true) || why != "" && moveForward(point, g, i, true) {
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

// unmoved returns the point as it was at instruction i, for back ends that can probe vector instructions. It is nil
// unless the point moved forward past those alone.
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

// isMidBlock reports whether control reaches i only from the instruction before it.
func isMidBlock(g *disasm.Graph, i int) bool {
	preds := g.Predecessors(i)
	return i > 0 && len(preds) == 1 && preds[0] == i-1 && g.Insts[i-1].End() == g.Insts[i].At
}

// moveBack moves a point to the last instruction before i that can be probed, and makes its plan compute the effects of
// those in between. If atBranch is set that instruction must be a branch, and the point acts only when it is not taken.
func moveBack(point *plan.Point, g *disasm.Graph, i int, atBranch bool) bool {
	to := i
	for to == i || !takesProbe(g, to) {
		if i-to == maxMoveDistance || !isMidBlock(g, to) {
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

// runForward steps from instruction i to the next one that can be probed. joins are the other edges into that stretch.
func runForward(g *disasm.Graph, i int) (run *disasm.State, joins []disasm.Edge, ok bool) {
	run = g.Start(g.Insts[i].At)
	for to := i; to == i || !takesProbe(g, to); {
		if to++; to-i > maxMoveDistance || to == len(g.Insts) || !run.StepOver() || run.At != g.Insts[to].At {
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

// moveForward moves a point to the first instruction after i that can be probed, if no other edge leads there.
func moveForward(point *plan.Point, g *disasm.Graph, i int, lossy bool) bool {
	run, joins, ok := runForward(g, i)
	return ok && joins == nil && rebaseToEnd(point, run, lossy)
}

// rebaseToEnd moves a point to the end of a run. It fails if the run destroys a value that the plan reads. If lossy is
// set, a capture may be lost instead.
func rebaseToEnd(point *plan.Point, run *disasm.State, lossy bool) bool {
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
		if c = c.Map(rewrite); !kept && !lossy {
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

// onlyIf makes all that a plan does depend on a condition.
func onlyIf(p *plan.Plan, when plan.Expr) {
	if p.Emit {
		p.Guard = plan.Both(when, p.Guard)
	}
	for n, u := range p.Updates {
		p.Updates[n].When = plan.Both(when, u.When)
	}
}
