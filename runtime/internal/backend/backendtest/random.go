package backendtest

import (
	"math"

	"pgregory.net/rapid"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// drawer draws the parts of one random case.
type drawer struct {
	*rapid.T
	cpu *arch.CPU
	// drawn are the expressions so far. They are used again, as a resolver's are.
	drawn      []plan.Expr
	unreadable []arch.Reg
	// cursors counts those of the innermost loop, and nesting the loops, around what is being drawn.
	cursors, nesting int
}

func pick[T any](d *drawer, choices ...T) T { return choices[d.below(len(choices))] }

// below draws evenly. Ranges in rapid favour small values, which here would be the first choices.
func (d *drawer) below(n int) int {
	return int(rapid.Uint32().Draw(d.T, "choice") * 2654435761 >> 8 % uint32(n))
}

// address lies in the arena or just past it, and often at the edge of a page.
func (d *drawer) address() uint64 {
	edge := uint64(arenaStart + page*pick(d, 1, arenaHole, arenaHole+1, arenaHole+2, arenaPages-1, arenaPages))
	return edge + 8 - uint64(d.below(pick(d, 24, 24, 200, page)))
}

func (d *drawer) word() uint64 {
	switch d.below(5) {
	case 0:
		return pick[uint64](d, 0, 1, 63, 64, page-1, page, math.MaxInt32, 1<<31, math.MaxUint32, 1<<32, math.MaxInt64, 1<<63)
	case 1:
		return uint64(d.below(20) - 10)
	case 2:
		return rapid.Uint64().Draw(d.T, "word") * 0x9e3779b97f4a7c15
	}
	return d.address()
}

func (d *drawer) expr(depth int) plan.Expr {
	e := d.leaf()
	if depth > 0 && d.below(6) > 0 {
		e = d.node(depth - 1)
	}
	d.drawn = append(d.drawn, e)
	return e
}

func (d *drawer) leaf() plan.Expr {
	switch n := d.below(40); {
	case n == 0:
		return plan.Fail(pick(d, plan.Null, plan.Unreadable, plan.Unsupported, plan.Unset, plan.Undefined))
	case n == 1:
		return plan.Reg(pick(d, d.unreadable...))
	case n > 20 && d.cursors > 0:
		return plan.Cursor(d.below(d.cursors))
	case n < 12:
		return plan.Reg(d.below(int(d.cpu.PC) + 1))
	case n < 20 && len(d.drawn) > 0:
		if e := pick(d, d.drawn...); plan.Within(e, 50, 10) {
			return e
		}
	}
	return plan.Const(d.word())
}

func (d *drawer) node(depth int) plan.Expr {
	switch d.below(12) {
	case 0, 1, 2:
		return plan.Load{Addr: d.pointer(depth), Size: pick[uint8](d, 1, 2, 4, 8)}
	case 3:
		shift := d.below(64)
		return plan.Extract{X: d.expr(depth), Shift: uint8(shift), Bits: uint8(64 - shift - d.below(64-shift)), Signed: d.below(2) == 0}
	case 4:
		return plan.Select{If: d.condition(depth), Then: d.expr(depth), Else: d.expr(depth)}
	case 5:
		return pick[plan.Expr](d, plan.NonNull{X: d.condition(depth)}, plan.Try{X: d.expr(depth), Else: d.expr(depth)})
	case 6:
		if d.nesting == plan.MaxNesting { // BPF would have no frame left for that
			break
		}
		return plan.Saved{Slot: d.slot(), Frame: d.frame(depth)}
	case 7:
		if d.nesting < plan.MaxNesting && d.below(4) == 0 {
			var find plan.Find
			find.Loop = d.loop(func() { find.Value = d.expr(1) })
			return find
		}
	}
	return plan.Binary{Op: plan.Op(d.below(int(plan.NumOps))), X: d.expr(depth), Y: d.expr(depth)}
}

// loop draws a loop that steps through the arena for a few rounds. Inside draws the rest of a round.
func (d *drawer) loop(inside func()) plan.Loop {
	l := plan.Loop{Rounds: 1 + d.below(8), Shared: d.below(2) == 0}
	left, at := l.Cursor(plan.Const(d.below(6))), l.Cursor(d.pointer(1))
	other := l.Cursor(d.expr(1))
	defer func(outer drawer) { *d = outer }(*d)
	d.drawn, d.cursors, d.nesting = nil, l.Cursors(), d.nesting+1
	l.While, l.Next[left], l.Next[at] = pick[plan.Expr](d, left, left, d.expr(1)), plan.Plus(left, -1), plan.Plus(at, 8)
	if d.below(2) == 0 {
		l.When = d.condition(1)
	}
	l.Next[other] = pick[plan.Expr](d, nil, at, d.expr(1), plan.Load{Addr: at, Size: 8})
	inside()
	return l
}

func (d *drawer) walk() plan.Capture {
	w := &plan.Walk{MaxElements: d.below(6), Twice: d.below(2) == 0}
	c := plan.Capture{Kind: plan.Elements, From: pick[plan.Expr](d, plan.Const(1), d.expr(1)), Max: pick(d, 40, 200, 40000), Walk: w}
	w.Loop = d.loop(func() {
		for range d.below(4) {
			w.Captures = append(w.Captures, d.capture())
		}
	})
	return c
}

func (d *drawer) pointer(depth int) plan.Expr {
	if d.cursors > 0 && d.below(3) == 0 {
		return plan.Plus(plan.Cursor(1), int64(d.below(pick(d, 24, 600)))) // that cursor steps through the arena
	}
	if d.below(2) == 0 {
		return plan.Const(d.address())
	}
	return d.expr(depth)
}

func (d *drawer) condition(depth int) plan.Expr {
	return plan.Extract{X: d.expr(depth), Bits: uint8(1 + d.below(2))}
}

func (d *drawer) slot() plan.Slot { return pick(d, 0, plan.SlotChosen) }

func (d *drawer) frame(depth int) plan.Expr {
	if d.below(4) == 0 {
		return d.condition(depth)
	}
	return pick[plan.Const](d, 0, 1<<63)
}

func (d *drawer) capture() plan.Capture {
	if d.nesting < plan.MaxNesting && d.below(12) == 0 {
		return d.walk()
	}
	c := plan.Capture{Kind: pick(d, plan.Word, plan.Word, plan.Word, plan.Bytes, plan.CString, plan.Stack), Fresh: d.below(8) == 0}
	if c.Kind == plan.Word {
		c.From = d.expr(4)
		return c
	}
	c.Max = pick(d, d.below(24), d.below(24), d.below(200), page, 3*page+1, 40000, 40000)
	if c.Kind != plan.Stack {
		c.From = d.pointer(2)
	}
	if c.Kind == plan.Bytes {
		c.Len = pick[plan.Expr](d, d.expr(2), plan.Const(d.below(24)), plan.Const(c.Max), plan.Const(c.Max+d.below(3)-1))
	}
	return c
}

// plan draws a plan. One in twenty is long enough for a compiler to have to split it.
func (d *drawer) plan() *plan.Plan {
	p := &plan.Plan{Emit: d.below(8) > 0}
	if d.below(4) == 0 {
		p.Guard = d.condition(2)
	}
	captures := d.below(12)
	if d.below(20) == 1 {
		captures = 300
	}
	for range captures {
		if p.Captures = append(p.Captures, d.capture()); len(p.Captures) == 12 { // more loops would pass the limit on nodes
			defer func(outer int) { d.nesting = outer }(d.nesting)
			d.nesting = plan.MaxNesting + 1
		}
	}
	if p.Emit && d.below(2) == 0 {
		p.Captures = append(p.Captures, plan.Capture{From: plan.Now{}})
	}
	for range d.below(5) {
		u := plan.Update{Slot: d.slot(), Frame: d.frame(1)}
		if d.below(4) == 0 {
			u.When = d.condition(2)
		}
		if d.below(4) > 0 {
			u.Value = pick[plan.Expr](d, d.expr(2), plan.Plus(plan.Saved{Slot: d.slot(), Frame: d.frame(0)}, 1))
		}
		p.Updates = append(p.Updates, u)
	}
	return p
}
