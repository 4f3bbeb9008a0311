package tracefs

import (
	"slices"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// calls counts the lost events of a site of returns. An event needs the samples of its entry and of its exit, and the
// kernel tells only how many of each it lost. That gives two bounds from above:
//
//   - the entries, less the events. It is exact if every call has returned.
//   - the exits that were lost or found no call. It is exact if only this function's calls pass those exits.
//
// The lesser is taken. The counts belong to the stream's handler.
type calls struct {
	entry placed
	// begins holds when a hit of the entry is a call.
	begins plan.Expr
	exits  []placed
	// tangled says that jumps begin or end its calls too, so that neither bound need be exact.
	tangled bool

	begun, ended, unmatched uint64
}

type placed struct {
	*point
	probe *probe
}

// pairCalls finds the sites of returns: those with a point that saves the time, for others to make events.
func pairCalls(probes []*probe) {
	bySite := map[backend.PointID]*calls{}
	for _, pr := range probes {
		for _, p := range pr.points {
			if i := slices.IndexFunc(p.Plan.Updates, func(u plan.Update) bool { return u.Value == plan.Expr(plan.Now{}) }); i >= 0 {
				p.calls = &calls{entry: placed{p, pr}, begins: p.updates[i].Updates[0].When}
				bySite[p.Site] = p.calls
			}
		}
	}
	for _, pr := range probes {
		for _, p := range pr.points {
			if c := bySite[p.Site]; c != nil && p.calls == nil && p.Plan.Emit {
				p.calls, c.exits = c, append(c.exits, placed{p, pr})
			} else if c != nil && p.calls == nil {
				c.tangled = true
			}
		}
	}
}

// see takes a hit of one of the points, before that has run.
func (c *calls) see(p *point, m *machine, slots plan.Slots) {
	if p != c.entry.point {
		return
	}
	if c.begins != nil {
		m.tries, m.slots = p.tries, slots
		if holds, fault := plan.Eval(c.begins, m, slots); fault != plan.Unsupported && (fault != plan.OK || holds == 0) {
			return
		}
	}
	c.begun++
}

// ran takes the outcome of that hit. Forgetful says that its slot may be missing for want of a record.
func (c *calls) ran(p *point, emitted, forgetful bool) {
	switch {
	case p == c.entry.point:
	case emitted:
		c.ended++
	case forgetful:
		c.unmatched++
	}
}

// lost returns the site's count for its first exit, and 0 for the others.
func (c *calls) lost(exit *point, stream *perf.Stream) uint64 {
	if exit != c.exits[0].point {
		return 0
	}
	var byEntries, byExits uint64
	stream.Between(func() {
		byEntries, byExits = c.begun-min(c.begun, c.ended)+c.entry.dropped, c.unmatched
		for _, x := range c.exits {
			byExits += x.dropped
		}
	})
	for _, x := range c.exits {
		byExits += x.probe.lost()
	}
	return min(byEntries+c.entry.probe.lost(), byExits)
}
