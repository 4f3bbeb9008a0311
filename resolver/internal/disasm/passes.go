package disasm

import "slices"

// A line of source, or an inlined call, is scattered over instructions, and a loop may return to any of them. A pass
// through it starts at the first of its marks that control meets, and lasts until control meets a mark or an edge
// that ends it. Passes finds the marks at which one can start.

// Boundary is something that happens as an instruction is reached.
type Boundary struct {
	Inst int
	// Ends says that it ends a pass. Otherwise it starts one, unless one is under way.
	Ends bool
	// BeforeLabel says that it belongs to the code above the instruction's label, so that a jump goes past it.
	BeforeLabel bool
	// DuplicateAfter lists the instructions that lead to it having just met a copy of it. They go past it too.
	DuplicateAfter []int
}

// Start is a mark at which a pass can start.
type Start struct {
	// Boundary is an index into the marks.
	Boundary int
	// Skip lists the edges after which this mark is met in the middle of a pass. It is empty if that cannot happen.
	Skip []Edge
	// Rearm lists the edges that undo a Skip, where control can take a Skip edge and then not meet the mark.
	Rearm []Edge
}

// phase is the set of states in which control can be somewhere.
type phase uint8

const (
	between phase = 1 << iota
	within
	either = between | within
)

type passes struct {
	*Graph
	marks []Boundary
	at    map[int][]int // the marks of each instruction
	ends  map[Edge]bool
	after map[int]phase // of the region
}

// Passes returns the starts among marks, which are in order for each instruction. The edges in ends end a pass.
func (g *Graph) Passes(marks []Boundary, ends []Edge) []Start {
	g.link()
	p := passes{g, marks, map[int][]int{}, map[Edge]bool{}, map[int]phase{}}
	for m, mark := range marks {
		p.at[mark.Inst] = append(p.at[mark.Inst], m)
	}
	for _, e := range ends {
		p.ends[e] = true
	}
	p.flow()
	var starts []Start
	for m, mark := range marks {
		if !mark.Ends {
			if start, ok := p.start(m); ok {
				starts = append(starts, start)
			}
		}
	}
	return starts
}

// region returns the instructions that a pass may reach before it ends, as far as they may lead to a mark. Elsewhere
// the phase is between, or of no matter. So a short pass in a long function costs little.
func (p *passes) region() (region []int) {
	s, last := p.searched(), int32(0)
	add := func(i int) {
		if _, known := p.after[i]; !known && s.earliest[i] <= last {
			p.after[i], region = 0, append(region, i)
		}
	}
	for _, mark := range p.marks {
		if !mark.Ends {
			last = max(last, s.order[mark.Inst])
			add(mark.Inst)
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
		if now := before | p.along(e, len(p.marks)); now != before {
			p.after[e.To] = now
			for _, to := range p.succ[e.To] {
				work = append(work, Edge{e.To, to})
			}
		}
	}
}

// along returns the phase after e, once the marks of its target before the mark until have been met.
func (p *passes) along(e Edge, until int) phase {
	now := between
	if after, inside := p.after[e.From]; inside && !p.ends[e] {
		now = after
	}
	for _, m := range p.at[e.To] {
		switch mark := p.marks[m]; {
		case m >= until || p.goesPast(e, mark):
		case mark.Ends:
			now = between
		default:
			now = within
		}
	}
	return now
}

func (p *passes) goesPast(e Edge, mark Boundary) bool {
	return mark.BeforeLabel && !p.FallsInto(e) || slices.Contains(mark.DuplicateAfter, e.From)
}

// start walks back from a mark to the edges on which the phase is certain.
func (p *passes) start(m int) (Start, bool) {
	mark := p.marks[m]
	start, fires, direct := Start{Boundary: m}, false, true
	work, seen := []int{mark.Inst}, map[int]bool{mark.Inst: true}
	for n := 0; n < len(work); n++ {
		for _, from := range p.pred[work[n]] {
			e, until := Edge{from, work[n]}, len(p.marks)
			if n == 0 {
				until = m
			}
			now := p.along(e, until)
			if n == 0 && p.goesPast(e, mark) {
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
