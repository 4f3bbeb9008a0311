package disasm

import "slices"

// A line of source, or an inlined call, is spread over many instructions, and a loop may jump back to any of them. The
// caller describes it by boundaries that start or end a pass. A pass starts at the first starting boundary that control
// reaches, and lasts until control reaches an ending boundary or edge. Passes is a forward data-flow analysis that
// finds the boundaries at which a pass can start.

// Boundary is the start or the end of a pass, at the moment that an instruction is reached.
type Boundary struct {
	Inst int
	// Ends says that it ends a pass. Otherwise it starts one, unless one is under way.
	Ends bool
	// BeforeLabel says that it belongs to the code before the instruction's label, so that a jump skips it.
	BeforeLabel bool
	// DuplicateAfter lists the predecessors that have just passed their own copy of it. They skip it too.
	DuplicateAfter []int
}

// Start is a boundary at which a pass can start.
type Start struct {
	// Boundary is an index into the argument of Passes.
	Boundary int
	// Skip lists the edges after which this boundary is reached in the middle of a pass. It is empty if that cannot
	// happen.
	Skip []Edge
	// Rearm lists the edges that undo a Skip, for when control can take a Skip edge and then not reach the boundary.
	Rearm []Edge
}

// phase is the set of states that control can be in at an instruction: between passes, or within one.
type phase uint8

const (
	between phase = 1 << iota
	within
	either = between | within
)

type passes struct {
	*Graph
	boundaries []Boundary
	at         map[int][]int // the boundaries at each instruction
	ends       map[Edge]bool
	after      map[int]phase // for the instructions of the region
}

// Passes returns the boundaries at which a pass can start. Those of one instruction must be in order. The edges in ends
// also end a pass.
func (g *Graph) Passes(boundaries []Boundary, ends []Edge) []Start {
	g.link()
	p := passes{g, boundaries, map[int][]int{}, map[Edge]bool{}, map[int]phase{}}
	for m, boundary := range boundaries {
		p.at[boundary.Inst] = append(p.at[boundary.Inst], m)
	}
	for _, e := range ends {
		p.ends[e] = true
	}
	p.flow()
	var starts []Start
	for m, boundary := range boundaries {
		if !boundary.Ends {
			if start, ok := p.start(m); ok {
				starts = append(starts, start)
			}
		}
	}
	return starts
}

// region returns the instructions that a pass may reach before it ends, and from which a boundary may still be reached.
// Elsewhere the phase is between, or does not matter. So a short pass in a long function costs little.
func (p *passes) region() (region []int) {
	s, last := p.searched(), int32(0)
	add := func(i int) {
		if _, known := p.after[i]; !known && s.earliest[i] <= last {
			p.after[i], region = 0, append(region, i)
		}
	}
	for _, boundary := range p.boundaries {
		if !boundary.Ends {
			last = max(last, s.order[boundary.Inst])
			add(boundary.Inst)
		}
	}
	for n := 0; n < len(region); n++ {
		for _, to := range p.succ[region[n]] {
			if !p.ends[Edge{region[n], to}] {
				add(to)
			}
		}
	}
	return region
}

// flow finds the phase after each instruction of the region.
func (p *passes) flow() {
	var work []Edge
	for _, i := range p.region() {
		for _, from := range p.pred[i] {
			if _, inside := p.after[from]; !inside || p.ends[Edge{from, i}] {
				work = append(work, Edge{from, i})
			}
		}
	}
	for len(work) > 0 {
		e := work[len(work)-1]
		work = work[:len(work)-1]
		before, inside := p.after[e.To]
		if !inside {
			continue
		}
		if now := before | p.along(e, len(p.boundaries)); now != before {
			p.after[e.To] = now
			for _, to := range p.succ[e.To] {
				work = append(work, Edge{e.To, to})
			}
		}
	}
}

// along returns the phase after edge e and after the boundaries at its target whose index is less than until.
func (p *passes) along(e Edge, until int) phase {
	now := between
	if after, inside := p.after[e.From]; inside && !p.ends[e] {
		now = after
	}
	for _, m := range p.at[e.To] {
		switch boundary := p.boundaries[m]; {
		case m >= until || p.skips(e, boundary):
		case boundary.Ends:
			now = between
		default:
			now = within
		}
	}
	return now
}

func (p *passes) skips(e Edge, boundary Boundary) bool {
	return boundary.BeforeLabel && !p.FallsInto(e) || slices.Contains(boundary.DuplicateAfter, e.From)
}

// start walks back from a boundary to the edges on which the phase is certain.
func (p *passes) start(m int) (Start, bool) {
	boundary := p.boundaries[m]
	start, fires, direct := Start{Boundary: m}, false, true
	work, seen := []int{boundary.Inst}, map[int]bool{boundary.Inst: true}
	for n := 0; n < len(work); n++ {
		for _, from := range p.pred[work[n]] {
			e, until := Edge{from, work[n]}, len(p.boundaries)
			if n == 0 {
				until = m
			}
			now := p.along(e, until)
			if n == 0 && p.skips(e, boundary) {
				now = within
			}
			switch {
			case now == within:
				start.Skip = append(start.Skip, e)
				direct = direct && n == 0 && from != Outside && p.Insts[from].Flow != Call
			case now == between:
				fires, start.Rearm = true, append(start.Rearm, e)
			case now == either && !seen[from]:
				seen[from], work = true, append(work, from)
			}
		}
	}
	fromOutside := func(e Edge) bool { return e.From == Outside }
	start.Skip, start.Rearm = slices.DeleteFunc(start.Skip, fromOutside), slices.DeleteFunc(start.Rearm, fromOutside)
	if direct || len(start.Skip) == 0 {
		start.Rearm = nil
	}
	return start, fires
}
