package planner

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// maxGlide is how many instructions a point may move on to reach one that the kernel emulates.
const maxGlide = 12

// cheaper returns the point at a later instruction that the kernel emulates, or nil. That must run exactly when the
// point's own, first, does, and the plan must give the same there.
func cheaper(img *image.Image, point *plan.Point, first disasm.Inst) *plan.Move {
	if point.UserCode().Semaphore.Offset != 0 {
		return nil
	}
	fn := img.FuncAt(first.At)
	if fn == nil {
		return nil
	}
	g, err := fn.Graph()
	if err != nil {
		return nil
	}
	// Assembly may be entered from elsewhere at any instruction, and a computed goto may have no table.
	isClosed := (fn.IsGo() || fn.DIE.Valid() && fn.Unit().Language != dwarf.LangAssembly) && !g.JumpsTo(0)
	rule, hasRule := img.CFARule(first.At)
	run, framed := g.Start(first.At), hasRule && rule.Expr == nil && rule.Reg == img.CPU.FP
	i, _ := g.Index(first.At)
	for n, in := range g.Insts[min(i+1, len(g.Insts)):min(i+1+maxGlide, len(g.Insts))] {
		isPad := run.At == first.At && disasm.IsLandingPad(first)
		if !isClosed && !isPad || !run.StepNonFaulting(framed) || run.At != in.At || g.JumpsTo(in.At) || disasm.IsLandingPad(in) {
			return nil
		}
		// A store can overflow the stack. A line has begun by then, and a call has not, for a debugger either.
		if run.HasStored() && first.At != fn.Entry {
			return nil
		}
		if g.IsEmulated(in) && takesProbe(g, i+1+n) {
			return moveAlong(img, point, run, in)
		}
	}
	return nil
}

func moveAlong(img *image.Image, point *plan.Point, run *disasm.State, to disasm.Inst) *plan.Move {
	offset, ok := img.FileOffset(to.At)
	move := &plan.Move{Address: to.At, Offset: offset, Rank: point.Rank, Plan: point.Plan, AtCall: to.Flow == disasm.Call}
	if point.AtReturn || point.Plan.CopiesStack() {
		ok = ok && run.Keeps(img.CPU.SP) && !run.HasStored()
	}
	if !point.AtReturn {
		for _, c := range point.Plan.Captures {
			ok = ok && (c.Kind == plan.Word || c.From == nil || !run.MayHaveWritten(c.From, c.Max+1))
		}
		move.Plan = point.Plan.Map(func(e plan.Expr) plan.Expr {
			e, kept := run.Forward(e)
			ok = ok && kept
			return e
		})
	}
	if !ok || move.Plan.Check() != nil {
		return nil
	}
	return move
}
