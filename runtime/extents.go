package runtime

import (
	"errors"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// extents are the probes that keep track of the calls of a function, for those whose Filter is Under it. They make no events,
// and only set one slot of each thread or goroutine.
type extents struct {
	spec string
	// slot is its index among the shared ones. None serves twice, since nothing clears them when the probes are removed.
	slot plan.Slot
	// byThread and byGoroutine say which kinds of slot its calls set.
	byThread, byGoroutine bool
	// probes has that of the function, and then that of the landings if there are any.
	probes []*Probe
	users  []*Probe
}

// extentsOf returns those for the filter of some sites, and their probes if those have yet to be added.
func (t *Trace) extentsOf(f Filter, sites []resolver.Site) (*extents, []*Probe, error) {
	for _, x := range t.extents {
		if x.spec == f.Under.Spec && len(x.users) > 0 && !x.isPlacedAt(sites) {
			return x, nil, nil
		}
	}
	if len(t.extents) == plan.SharedSlots {
		return nil, nil, fmt.Errorf("one trace can begin to follow calls only %d times", plan.SharedSlots)
	}
	x := &extents{spec: f.Under.Spec, slot: plan.Slot(len(t.extents))}
	calls, err := t.config.Resolver.Extents(f.Under)
	if err != nil && (!f.Pending || !errors.Is(err, resolver.ErrNoTarget)) {
		return nil, nil, err
	}
	for _, warning := range calls.Warnings {
		t.notes.warn(warning)
	}
	for i := range calls.Sites {
		inGo := planOf(&calls.Sites[i]).Goroutine != nil
		x.byGoroutine, x.byThread = x.byGoroutine || inGo, x.byThread || !inGo
	}
	x.byThread = x.byThread || !x.byGoroutine
	x.add(t, f.Under, calls, f.Pending)

	q := f.Under.Landings()
	landings, err := t.config.Resolver.Landings(q)
	if err != nil && !errors.Is(err, resolver.ErrNoLanding) {
		return nil, nil, err
	}
	if landings.Sites = x.served(landings.Sites); len(landings.Sites) > 0 || f.Pending {
		x.add(t, q, landings, len(landings.Sites) == 0)
		for _, file := range q.Files() {
			x.probes[1].kept.claim(file.Path)
		}
	} else {
		x.probes[0].Unseen = append(x.probes[0].Unseen, landings.Unseen...)
	}
	return x, x.probes, nil
}

// served keeps those of some landings that can end the calls.
func (x *extents) served(landings []resolver.Site) []resolver.Site {
	return slices.DeleteFunc(landings, func(site resolver.Site) bool { return !x.serves(&site) })
}

// areLandings reports whether a query is that of the landings.
func (x *extents) areLandings(k *keptQuery) bool { return x != nil && k != x.probes[0].kept }

// serves reports whether a site uses a kind of slot that the calls set.
func (x *extents) serves(site *resolver.Site) bool {
	if planOf(site).Goroutine != nil {
		return x.byGoroutine
	}
	return x.byThread
}

func (x *extents) add(t *Trace, q resolver.Query, found resolver.Result, pending bool) {
	p := t.keeping(q, found.Sites, pending)
	p.Name, p.Unseen, p.kept.extents = "the calls of "+x.spec, found.Unseen, x
	x.adopt(p.Sites)
	x.probes = append(x.probes, p)
}

// adopt gives new sites the slot.
func (x *extents) adopt(sites []resolver.Site) {
	for i := range sites {
		site := planOf(&sites[i])
		if *site = site.WithSharedSlot(x.slot); !x.serves(&sites[i]) {
			sites[i].Bound = sites[i].Bound.Join(atLeast("it was loaded later, and is not in the language of the others"))
		}
	}
}

// inCall returns the condition that a hit of a site comes during one of the calls.
func (x *extents) inCall(site *plan.Site) plan.Expr {
	condition := plan.Expr(plan.Const(0))
	if x.byThread {
		condition = plan.Try{X: plan.Saved{Slot: plan.FirstThreadSlot + x.slot, Frame: plan.Const(0)}, Else: condition}
	}
	if x.byGoroutine && site.Goroutine != nil {
		condition = plan.Try{X: plan.Saved{Slot: plan.FirstProcessSlot + x.slot, Frame: site.Goroutine}, Else: condition}
	}
	return condition
}

// isPlacedAt reports whether one of some new sites has a point at an instruction where the function is probed already. The
// kernel might run the new point first.
func (x *extents) isPlacedAt(sites []resolver.Site) bool {
	placed := map[addr.Link]bool{} // one file may have several paths, and a match in another file does no harm
	for _, pt := range x.probes[0].placed {
		placed[pt.Own], placed[pt.Address] = true, true
	}
	return slices.ContainsFunc(sites, func(site resolver.Site) bool {
		return slices.ContainsFunc(planOf(&site).Points, func(pt plan.Point) bool { return placed[pt.Address] })
	})
}

// bound says how the hits that seem to be under the calls may differ from those that are.
func (x *extents) bound() (b bound.Bound) {
	for _, p := range x.probes {
		own := p.Bound()
		if own.Kind != bound.Exact && x.areLandings(p.kept) { // to miss one makes too many hits
			own.Kind = bound.About
		}
		b = b.Join(own)
		for _, sites := range [][]resolver.Site{p.Sites, p.Unseen} {
			for i := range sites {
				b = b.Join(sites[i].Bound)
			}
		}
		for _, pt := range p.placed {
			if pt.Doubt.Kind > b.Kind && p.trace.backend.counted(pt.ID) > 0 {
				b = pt.Doubt
			}
		}
		if p.lost+p.lostInPlace() > 0 || !slices.Contains(p.trace.table.probes, p) {
			b = b.Join(bound.Bound{Kind: bound.About, Why: "some of its entries or returns were lost, or could not be probed"})
		}
	}
	if b.Kind != bound.Exact {
		b.Why = "it is under " + x.spec + ", of which not every call is known: " + b.Why
	}
	return b
}

// noteRunning bounds those of some new probes that keep track of calls, if a traced process may be in one already.
func (s *scope) noteRunning(probes []*Probe) {
	for _, p := range probes {
		if p.kept != nil && p.kept.extents != nil && !p.kept.extents.areLandings(p.kept) && (!s.limited || !s.tracker.Empty()) {
			p.mayMiss("one may have been in progress when the probe was placed")
		}
	}
}

// counted is backend.Counter.Counted.
func (l *lockedBackend) counted(id backend.PointID) (count uint64) {
	using(l, func(c backend.Counter) { count = c.Counted(id) })
	return count
}
