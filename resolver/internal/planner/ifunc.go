package planner

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
)

// onlyIfChosen keeps the plan of an IFUNC's implementation from firing unless the resolver chose it.
//
// Heuristic: IFUNC choice. The linker gives an IFUNC a GOT slot only if its own file calls it. If there is one, the
// guard reads it. Otherwise silent points record what the resolver returns, and until it has returned every
// implementation counts.
func (b *builder) onlyIfChosen(p *plan.Plan, f *scope.Frame) error {
	c, wholeProcess := b.img.CPU, plan.Const(0)
	own := f.Address(b.Fn.Entry)
	var choice plan.Expr
	switch {
	case b.ChosenIn != 0:
		choice = plan.Load{Addr: f.Address(b.ChosenIn), Size: uint8(c.WordSize)}
	case b.ChosenBy != nil:
		choice = plan.Try{X: plan.Saved{Slot: slotChoice, Frame: wholeProcess}, Else: own}
		g, _ := b.ChosenBy.Graph() // the implementations came from it
		note := &plan.Plan{Updates: []plan.Update{{Slot: slotChoice, Frame: wholeProcess, Value: plan.Reg(c.Results[0])}}}
		for _, in := range g.Insts {
			if in.Flow == disasm.Return {
				if err := b.add(b.point(b.img, in.At, rankReturn, note)); err != nil {
					return err
				}
			}
		}
	default:
		return nil
	}
	if c == arch.ARM { // an address of Thumb code has its lowest bit set
		choice, own = plan.Combine(plan.Or, choice, plan.Const(1)), plan.Combine(plan.Or, own, plan.Const(1))
	}
	p.Guard = plan.Both(p.Guard, plan.Combine(plan.Eq, choice, own))
	return nil
}
