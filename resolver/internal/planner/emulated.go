package planner

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// maxEmulationDistance bounds how many instructions a point may move forward to reach one that the kernel emulates.
// Past it the point stays, and its instruction is single-stepped.
const maxEmulationDistance = 12

// atEmulatedInst returns an alternative for a point whose instruction, first, the kernel would single-step. It may be
// nil.
//
// Heuristic: prefer an emulated instruction. A uprobe on a push, nop, call or jump costs a fraction of one that is
// single-stepped. Compilers usually emit one within a few instructions. We offer it if it runs exactly when first does,
// nothing in between can fault, and the plan can be rewritten to give the same values there.
func atEmulatedInst(img *image.Image, point *plan.Point, first disasm.Inst) *plan.Move {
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
	for n, in := range g.Insts[min(i+1, len(g.Insts)):min(i+1+maxEmulationDistance, len(g.Insts))] {
		afterEndbr := run.At == first.At && disasm.IsEndbr(first)
		if !isClosed && !afterEndbr || !run.StepNonFaulting(framed) || run.At != in.At || g.JumpsTo(in.At) || disasm.IsEndbr(in) {
			return nil
		}
		// A store can overflow the stack. At a line, the event would then be lost. At an entry that is acceptable,
		// since a debugger too takes a call to begin after its prologue.
		if run.HasStored() && first.At != fn.Entry {
			return nil
		}
		if g.IsEmulated(in) && takesProbe(g, i+1+n) {
			return moveAlong(img, point, run, in)
		}
	}
	return nil
}

// moveAlong rewrites a point for the end of a run, or returns nil if the run destroys something that its plan reads.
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
