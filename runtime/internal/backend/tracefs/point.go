package tracefs

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// firstTry is the first of the made-up registers that stand for a point's tries.
const firstTry arch.Reg = 0x4000

// point is an attached point, with its plan in the form in which it is run.
//
// The interpreter passes over a fault in a guard, in an update's condition and in a Try. That is right for memory
// that cannot be read, but not for memory that was merely not fetched. So the plan is run in parts, and each Try is
// replaced with a register that the machine works out.
type point struct {
	backend.Point
	guard   plan.Expr
	record  plan.Plan
	updates []plan.Plan // of one update each
	tries   []plan.Try
	// stateful says that it reads or changes slots.
	stateful bool
	// dropped counts the hits for which it is not known whether a record was due.
	dropped uint64
	// calls is set for the entry and the exits of a site of returns.
	calls *calls
}

func newPoint(from backend.Point) *point {
	from.Plan = withoutLoops(from.Plan)
	p := &point{Point: from, stateful: len(from.Plan.Updates) > 0}
	rewritten := from.Plan.Map(func(root plan.Expr) plan.Expr { return plan.Rewrite(root, p.replaceTry) })
	p.guard, p.record = rewritten.Guard, plan.Plan{Emit: true, Captures: rewritten.Captures}
	for i, c := range p.record.Captures {
		if c.Kind == plan.Callers && (!from.Source.InKernel() || hidesCallers(from.Source)) {
			p.record.Captures[i].From = plan.Fail(plan.Unsupported)
		}
	}
	for _, u := range rewritten.Updates {
		p.updates = append(p.updates, plan.Plan{Updates: []plan.Update{u}})
	}
	return p
}

// withoutLoops returns a plan in which every search and walk is Unsupported, since fetch arguments cannot loop. It drops optional ones.
func withoutLoops(p *plan.Plan) *plan.Plan {
	refused := plan.Fail(plan.Unsupported)
	p = p.Map(func(root plan.Expr) plan.Expr {
		if !plan.Any(root, isFind) {
			return root
		}
		return plan.Rewrite(root, func(e plan.Expr) plan.Expr {
			switch find, ok := e.(plan.Find); {
			case !ok:
				return e
			case find.Optional:
				return plan.Const(0)
			}
			return refused
		})
	})
	for i, c := range p.Captures {
		if c.Walk != nil {
			p.Captures[i] = plan.Capture{From: refused}
		}
	}
	return p
}

func isFind(e plan.Expr) bool {
	_, ok := e.(plan.Find)
	return ok
}

// replaceTry gives a Try its register, and notes a read of a slot.
func (p *point) replaceTry(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case plan.Saved:
		p.stateful = true
	case plan.Try:
		p.tries = append(p.tries, e)
		return plan.Reg(firstTry) + plan.Reg(len(p.tries)-1)
	}
	return e
}

// run runs the plan at the machine's hit. If that makes a record, it appends it to buf and returns true.
func (p *point) run(m *machine, slots plan.Slots, buf []byte) ([]byte, bool) {
	m.tries, m.slots = p.tries, slots
	emit := p.Plan.Emit
	if emit && p.guard != nil {
		holds, fault := plan.Eval(p.guard, m, slots)
		if emit = fault == plan.OK && holds != 0; fault == plan.Unsupported {
			p.dropped++
		}
	}
	if emit {
		buf, _ = p.record.Run(m, slots, buf)
	}
	for i := range p.updates {
		if u := p.updates[i].Updates[0]; m.unknown(u.When) || m.unknown(u.Frame) {
			clear(slots) // any of them may be stale now
		}
		p.updates[i].Run(m, slots, nil)
	}
	return buf, emit
}
