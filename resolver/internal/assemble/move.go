package assemble

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/code"
	"probescript/resolver/internal/image"
)

// moveTo moves a point to another instruction, passing the root of each of its expressions through change.
func moveTo(point *plan.Point, to addr.Link, change func(plan.Expr) plan.Expr) {
	pc, was := plan.Expr(plan.Reg(point.CPU.PC)), code.Here(point.CPU, to, point.Address)
	point.Address, point.Plan = to, point.Plan.Map(func(e plan.Expr) plan.Expr {
		return plan.Rewrite(change(e), func(e plan.Expr) plan.Expr {
			if e == pc {
				return was
			}
			return e
		})
	})
}

// maxSlide is how many instructions a point may move to get off one that the kernel cannot probe.
const maxSlide = 4

// avoidUnprobeable moves a point to a neighbour that runs exactly when its own instruction does, unless it is fixed.
func avoidUnprobeable(img *image.Image, point *plan.Point, fixed bool) error {
	in, ok := img.Text.Decode(point.Address)
	if !ok {
		return refuse("the bytes at %v are not an instruction", point.Address)
	}
	why := img.Text.Unprobeable(in)
	if why == "" {
		return nil
	}
	if fn := img.FuncAt(in.At); fn != nil && !fixed {
		if g, err := fn.Graph(); err == nil {
			if i, ok := g.Index(in.At); ok && (moveBack(point, g, i) || moveOn(point, g, i)) {
				return nil
			}
		}
	}
	return refuse("no probe can be put at %v: %s; try a line or an address near it", in.At, why)
}

func follows(g *code.Graph, i int) bool {
	preds := g.Predecessors(i)
	return len(preds) == 1 && preds[0] == i-1 && i > 0 && g.Insts[i-1].Flow == code.Next
}

// moveBack moves a point to the instruction before i, whose effects it then computes itself.
func moveBack(point *plan.Point, g *code.Graph, i int) bool {
	if !follows(g, i) || g.Unprobeable(g.Insts[i-1]) != "" {
		return false
	}
	run, pc, known := g.Start(g.Insts[i-1].At), plan.Reg(g.CPU.PC), true
	if !run.Step() || g.Stores(g.Insts[i-1]) || run.HasStored() {
		return false
	}
	moved := *point
	moveTo(&moved, run.Start, func(e plan.Expr) plan.Expr {
		e, ok := run.Back(e, pc, pc)
		known = known && ok
		return e
	})
	if moved.Rank = rankEdge + 1; known {
		*point = moved
	}
	return known
}

// moveOn moves a point past instruction i. A value that is changed on the way is then not captured.
func moveOn(point *plan.Point, g *code.Graph, i int) bool {
	var changed []cpu.Reg
	stores := false
	for n := 0; n == 0 || g.Unprobeable(g.Insts[i]) != ""; n++ {
		regs, writes, known := g.Changes(g.Insts[i])
		if i++; !known || n == maxSlide || i == len(g.Insts) || !follows(g, i) {
			return false
		}
		changed, stores = append(changed, regs...), stores || writes
	}
	spoiled := func(e plan.Expr) bool {
		return e != nil && plan.Any(e, func(e plan.Expr) bool {
			r, isRegister := e.(plan.Reg)
			_, isLoad := e.(plan.Load)
			return isLoad && stores || isRegister && slices.Contains(changed, cpu.Reg(r))
		})
	}
	silent := plan.Plan{Guard: point.Plan.Guard, Updates: point.Plan.Updates}
	for _, e := range silent.Exprs() {
		if spoiled(e) {
			return false
		}
	}
	moveTo(point, g.Insts[i].At, func(e plan.Expr) plan.Expr { return e })
	for n, c := range point.Plan.Captures {
		if c.Kind != plan.Stack && (spoiled(c.From) || spoiled(c.Len) || stores && c.Kind != plan.Word) {
			point.Plan.Captures[n].From = plan.Fail(plan.Unset)
		}
	}
	point.Rank = rankSave - 1
	return true
}
