package plan

import (
	"math"
	"slices"
)

// Selection says which hits of a site are to be events. The others are counted, in SlotCounter. A return is chosen as its
// call begins.
type Selection struct {
	// Inside, unless it is nil, must hold. It may not fault.
	Inside Expr
	// Sample, if it is more than 1, takes one in so many of the rest.
	Sample uint64
}

// drawn returns the condition that a hit is in the sample. It is a hash of the time, so all the points at one instruction draw
// the same. That keeps the probes on the entry and on the return of a function to the same calls.
func (s Selection) drawn() Expr {
	if s.Sample <= 1 {
		return Const(1)
	}
	const odd = Const(0x9e3779b97f4a7c15) // 2^64 over the golden ratio
	spread := Combine(Mul, Now{}, odd)
	return Combine(LtU, Combine(Mul, Combine(Xor, spread, Combine(ShrU, spread, Const(32))), odd), Const(math.MaxUint64/s.Sample))
}

// The outcomes of a Selection. A call keeps its own in SlotChosen.
const (
	outside Const = iota
	notDrawn
	chosen
)

func (s Selection) outcome(drawn Expr) Expr {
	if s.Inside == nil {
		return If(drawn, chosen, notDrawn)
	}
	return If(s.Inside, If(drawn, chosen, notDrawn), outside)
}

// Apply returns a copy of a site that makes only the selected events.
func (s Selection) Apply(site Site) Site {
	site.Points = s.applyTo(site.Points, site.Prologue)
	if site.ReturnProbe != nil {
		other := *site.ReturnProbe
		other.Points = s.applyTo(other.Points, site.Prologue)
		site.ReturnProbe = &other
	}
	if site.Fallback != nil {
		site.Fallback = &Fallback{s.applyTo(site.Fallback.Points, site.Prologue), site.Fallback.Bound}
	}
	return site
}

func isEntering(u Update) bool { return u.Value == Expr(Now{}) }

func (s Selection) applyTo(points []Point, prologue *Prologue) []Point {
	var entered *Slot // the slot by which a return finds its call
	several := slices.ContainsFunc(points, func(p Point) bool { return p.EndsSeveral })
	for _, p := range points {
		if i := slices.IndexFunc(p.Plan.Updates, isEntering); i >= 0 {
			entered = &p.Plan.Updates[i].Slot
		}
	}
	drawn, early := s.drawn(), s.Sample > 1 && prologue != nil
	if early {
		drawn = Try{Saved{slotDrawn, prologue.KeyAfter}, drawn}
	}
	selected := make([]Point, len(points))
	for i, p := range points {
		draws := entered == nil && p.Plan.Emit || slices.ContainsFunc(p.Plan.Updates, isEntering)
		p.Samples = s.Sample > 1 && draws
		selected[i] = p.MapPlans(func(own *Plan) *Plan {
			changed := *own
			changed.Updates = slices.Clone(own.Updates)
			switch {
			case entered == nil && own.Emit:
				changed.keep(Combine(Eq, s.outcome(drawn), chosen), true)
			case draws:
				changed.chooseCall(s.outcome(drawn), several)
			case entered != nil:
				changed.endCall(*entered, s.outcome(s.drawn()), !several)
			}
			if early && draws {
				changed.Updates = append(changed.Updates, Update{Slot: slotDrawn, Frame: prologue.KeyAfter})
			}
			return &changed
		})
	}
	if early {
		first := prologue.First.MapPlans(func(own *Plan) *Plan {
			return &Plan{Updates: []Update{{Slot: slotDrawn, Frame: own.Captures[0].From, Value: s.drawn()}}}
		})
		first.Samples = true
		selected = append(selected, first)
	}
	return selected
}

// keep makes a record only under a condition, and may count the hits that this leaves out.
func (p *Plan) keep(when Expr, counts bool) {
	if counts {
		p.Updates = slices.Insert(p.Updates, 0, Count(Both(p.Guard, Not(when))))
	}
	p.Guard = Both(p.Guard, when)
}

// chooseCall changes the plan of an entry so that it saves an outcome. Several says that tail calls can lead back to it. The
// calls of such a chain end at one ret, so they are all in the sample or none is, and they are counted as they begin.
func (p *Plan) chooseCall(outcome Expr, several bool) {
	at := slices.IndexFunc(p.Updates, isEntering)
	entering := p.Updates[at]
	if several {
		p.Captures = slices.Clone(p.Captures)
		continues := &p.Captures[len(p.Captures)-1].From
		earlier := Both(*continues, Try{Saved{SlotChosen, entering.Frame}, outside})
		outcome, *continues = If(earlier, earlier, outcome), Combine(Eq, earlier, chosen)
	}
	p.Updates = slices.Insert(p.Updates, at, Update{When: entering.When, Slot: SlotChosen, Frame: entering.Frame, Value: outcome})
	if p.Emit {
		p.keep(Combine(Eq, outcome, chosen), several)
	}
}

// endCall changes a plan that may clear the slot entered, and may make the event of a return. One that does not know its call
// has an outcome of its own.
func (p *Plan) endCall(entered Slot, own Expr, counts bool) {
	var frame Expr
	for i, u := range slices.Backward(slices.Clone(p.Updates)) {
		if u.Slot == entered {
			frame, u.Slot = u.Frame, SlotChosen
			p.Updates = slices.Insert(p.Updates, i, u)
		}
	}
	if p.Emit {
		p.keep(Combine(Eq, Try{Saved{SlotChosen, frame}, own}, chosen), counts)
	}
}

// MapPlans returns a copy of the point whose plan has been passed through change, as have those of its other instructions.
func (p Point) MapPlans(change func(*Plan) *Plan) Point {
	p.Plan = change(p.Plan)
	if code := p.UserCode(); code != nil {
		moved := func(m *Move) *Move {
			if m == nil {
				return nil
			}
			other := *m
			other.Plan = change(m.Plan)
			return &other
		}
		own := *code
		own.Cheaper, own.Unmoved = moved(code.Cheaper), moved(code.Unmoved)
		p.Source = &own
	}
	return p
}

// WithSharedSlot returns a copy of the site that uses the nth slot of a thread or a process in place of the first.
func (site Site) WithSharedSlot(n Slot) Site {
	site.Points = slices.Clone(site.Points)
	for i, point := range site.Points {
		site.Points[i] = point.MapPlans(func(p *Plan) *Plan {
			p = p.Map(func(root Expr) Expr {
				return Rewrite(root, func(e Expr) Expr {
					if saved, ok := e.(Saved); ok && saved.Slot.IsShared() {
						return Saved{saved.Slot + n, saved.Frame}
					}
					return e
				})
			})
			for i := range p.Updates {
				if p.Updates[i].Slot.IsShared() {
					p.Updates[i].Slot += n
				}
			}
			return p
		})
	}
	return site
}
