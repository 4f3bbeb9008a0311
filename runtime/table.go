package runtime

import (
	"slices"
	"sync"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/placement"
)

// point is a point that was given to the back end, with what its events need.
type point struct {
	placement.Point
	probe *Probe
	site  *resolver.Site
	names []string
	// origin is nil unless it is in a file.
	origin *origin
	// lower, if it is set, lowers the semaphore that the trace has raised for it.
	lower func() error
	// tallies are those of its plan's handler.
	tallies []*plan.Tally
}

// planned returns the point as the resolver made it, or as it was moved.
func (pt *point) planned() *plan.Point { return &pt.Point.Point.Point }

func ids(points []*point) []backend.PointID {
	ids := make([]backend.PointID, len(points))
	for i, pt := range points {
		ids[i] = pt.ID
	}
	return ids
}

// table has a trace's probes and points.
type table struct {
	probes []*Probe // in the order of Attach, without those that were detached
	points []*point // by PointID; nil where hits are to be dropped

	mu sync.Mutex
	// reported are the bounds that have yet to reach their probes.
	reported map[backend.PointID]bound.Bound
}

// forget drops a probe that is not in the kernel, and its hits.
func (t *table) forget(p *Probe) {
	t.applyBounds()
	t.probes = slices.DeleteFunc(t.probes, func(other *Probe) bool { return other == p })
	for id, pt := range t.points {
		if pt != nil && pt.probe == p {
			t.points[id] = nil
		}
	}
}

// reportBound notes that the events of a point, or of backend.EveryPoint, may be off. Any goroutine may call it.
func (t *table) reportBound(id backend.PointID, b bound.Bound) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reported == nil {
		t.reported = map[backend.PointID]bound.Bound{}
	}
	t.reported[id] = t.reported[id].Join(b)
}

// mayMiss notes that every probe may lack events. Any goroutine may call it.
func (t *table) mayMiss(why string) { t.reportBound(backend.EveryPoint, atLeast(why)) }

func atLeast(why string) bound.Bound { return bound.Bound{Kind: bound.AtLeast, Why: why} }

// applyBounds gives the probes the bounds that were reported for their points.
func (t *table) applyBounds() {
	t.mu.Lock()
	reported := t.reported
	t.reported = nil
	t.mu.Unlock()
	for id, b := range reported {
		if id == backend.EveryPoint {
			for _, p := range t.probes {
				p.bound = p.bound.Join(b)
			}
		} else if pt := t.points[id]; pt != nil {
			pt.probe.bound = pt.probe.bound.Join(b)
		}
	}
}
