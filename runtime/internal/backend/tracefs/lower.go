package tracefs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/fetcharg"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// decisions returns the expressions that say whether a plan makes a record and which slots it changes.
func decisions(p *plan.Plan) []plan.Expr {
	all := []plan.Expr{p.Guard}
	for _, u := range p.Updates {
		all = append(all, u.When, u.Frame)
	}
	return slices.DeleteFunc(all, func(e plan.Expr) bool { return e == nil })
}

// lower chooses what to fetch for the points of one instruction. When room runs out, decisions come first, then the
// values, the nearest guesses, proofs of zeros, the other guesses, and the rest of long ranges. The layout is yet to be finished.
func lower(points []*point, shallow bool) *layout {
	l := newLayout(&points[0].Point.Point)
	l.shallow = shallow
	var values, near, far plan.Plan
	var guesses []plan.Capture
	nearest := math.MaxInt
	for _, p := range points {
		for _, e := range decisions(p.Plan) {
			l.leaves(e)
		}
		values.Updates = append(values.Updates, p.Plan.Updates...)
		for _, c := range p.Plan.Captures {
			if c.Guess {
				guesses, nearest = append(guesses, c), min(nearest, captureDepth(c))
			} else {
				values.Captures = append(values.Captures, c)
			}
		}
	}
	for _, c := range guesses {
		if captureDepth(c) == nearest {
			near.Captures = append(near.Captures, c)
		} else {
			far.Captures = append(far.Captures, c)
		}
	}
	ranges := append(l.fetch(&values), l.fetch(&near)...)
	l.prove(0)
	proved := len(l.pieces)
	ranges = append(ranges, l.fetch(&far)...)
	l.prove(proved)
	for from := maxArray; from < maxFixed; from += maxArray {
		for _, c := range ranges {
			l.bytes(c, from)
		}
	}
	return l
}

// fetch takes the words of a plan with the nearest first, its strings, and the first bytes of its ranges, which it returns.
func (l *layout) fetch(p *plan.Plan) (ranges []plan.Capture) {
	l.proving = false
	wanted := p.Exprs()
	slices.SortStableFunc(wanted, func(a, b plan.Expr) int { return cmp.Compare(loadDepth(a), loadDepth(b)) })
	for _, e := range wanted {
		l.leaves(e)
	}
	for _, c := range p.Captures {
		switch inKernel := l.at.Source.InKernel(); {
		case c.Kind == plan.Stack && !inKernel:
			l.stack = max(l.stack, c.Max)
		case c.Kind == plan.Callers:
			l.callers = inKernel
		case c.Kind == plan.CString && l.strings && (!inKernel || l.hasRoomForString(c)):
			if l.address(c.From, 0, 0, false); inKernel {
				l.address(c.From, 0, 1, true) // tells an empty string from a failure
			}
		case c.Kind == plan.CString:
			c.Max++ // the byte that tells whether it goes on
			ranges = append(ranges, c)
		case c.Kind == plan.Bytes:
			ranges = append(ranges, c)
		}
	}
	for _, c := range ranges {
		l.bytes(c, 0)
	}
	return ranges
}

// captureDepth is the greatest loadDepth of a capture's address and length.
func captureDepth(c plan.Capture) (depth int) {
	for _, e := range c.Exprs() {
		depth = max(depth, loadDepth(e))
	}
	return depth
}

// loadDepth counts the reads of memory on the longest path to a value.
func loadDepth(e plan.Expr) int {
	depth := 0
	for _, operand := range plan.Operands(e) {
		depth = max(depth, loadDepth(operand))
	}
	if _, isLoad := e.(plan.Load); isLoad {
		depth++
	}
	return depth
}

// leaves fetches the registers and the loads in e, and reports whether they are sure to be all that it needs.
// Given an expression again, it fetches no more and gives the same answer.
func (l *layout) leaves(e plan.Expr) bool {
	ok := true
	for _, operand := range plan.Operands(e) {
		ok = l.leaves(operand) && ok
	}
	switch e := e.(type) {
	case plan.Reg:
		_, ok = l.register(arch.Reg(e))
	case plan.Load:
		ok = l.address(e.Addr, 0, int(e.Size), true) && ok
	}
	return ok
}

// address fetches memory wherever e may point, skip bytes further on.
func (l *layout) address(e plan.Expr, skip, size int, witnessed bool) bool {
	if isTracepoint(l.at.Source) {
		return inPayload(e)
	}
	chains, complete := fetcharg.Locate(e, l.at.CPU)
	for _, chain := range chains {
		_, ok := l.memory(absolute(chain, l.at).Plus(int64(skip)), size, witnessed)
		complete = complete && ok
	}
	return complete
}

// bytes fetches one array's worth of a range. Of a range whose length is known only at the hit, it takes as much as
// might be wanted. In a program that needs no witness, which could be a very long string: its bytes that are not 0 must do.
func (l *layout) bytes(c plan.Capture, from int) {
	length := uint64(c.Max)
	n, known := c.Len.(plan.Const)
	if known {
		length = min(length, uint64(n))
	}
	if size := min(int(length)-from, maxArray); size > 0 {
		l.address(c.From, from, size, known)
	}
}

// where names a point, for a message.
func where(p *plan.Point) string {
	if code := p.UserCode(); code != nil {
		return fmt.Sprintf("%v in %q", p.Address, code.File)
	}
	return p.Source.String()
}

// undecidedSites returns the sites that would give too many events or too few, each with its error.
func undecidedSites(probes []*probe) map[backend.PointID]error {
	sites := map[backend.PointID]error{}
	type siteSlot struct {
		site backend.PointID
		slot plan.Slot
	}
	unknown := map[siteSlot]bool{} // slots that may be given what cannot be fetched
	computable := func(l *layout, p *point, e plan.Expr) bool {
		return l.leaves(e) && !plan.Any(e, func(e plan.Expr) bool {
			saved, ok := e.(plan.Saved)
			return ok && unknown[siteSlot{p.Site, saved.Slot}]
		})
	}
	for before := -1; before != len(unknown); {
		before = len(unknown)
		for _, pr := range probes {
			for _, p := range pr.points {
				for _, u := range p.Plan.Updates {
					if u.Value != nil && !computable(pr.layout, p, u.Value) {
						unknown[siteSlot{p.Site, u.Slot}] = true
					}
				}
				for _, e := range decisions(p.Plan) {
					if !computable(pr.layout, p, e) && sites[p.Site] == nil {
						sites[p.Site] = fmt.Errorf("at %s, tracefs cannot fetch what decides whether a hit is an event; "+
							"use --backend bpf", where(&p.Point.Point))
					}
				}
			}
		}
	}
	return sites
}

// firstError returns that of the first of some sites, or nil.
func firstError(sites map[backend.PointID]error) error {
	if len(sites) == 0 {
		return nil
	}
	return sites[slices.Min(slices.Collect(maps.Keys(sites)))]
}
