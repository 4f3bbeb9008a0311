package runtime

import (
	"cmp"
	"sync"

	"probescript/internal/bound"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// Bound says how the number of the probe's events may be off for a cause that nothing could count, such as a library
// that ran before it was probed. It leaves out Stats.Lost, and the Bound of each site. It never gets tighter.
func (p *Probe) Bound() resolver.Bound {
	p.trace.applyDoubts()
	p.trace.voidOverwritten()
	return p.bound
}

func atLeast(why string) bound.Bound { return bound.Bound{Kind: bound.AtLeast, Why: why} }

// mayMiss notes that the probe, or the one that it is a part of, may lack events.
func (p *Probe) mayMiss(why string) {
	owner := cmp.Or(p.owner, p)
	owner.bound = owner.bound.Join(atLeast(why))
}

// doubts are the bounds that were reported from any goroutine, and have yet to reach their probes.
type doubts struct {
	mu      sync.Mutex
	byPoint map[backend.PointID]bound.Bound
}

// doubt is backend.Config.Inexact.
func (t *Trace) doubt(id backend.PointID, b bound.Bound) {
	d := &t.doubts
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byPoint == nil {
		d.byPoint = map[backend.PointID]bound.Bound{}
	}
	d.byPoint[id] = d.byPoint[id].Join(b)
}

// applyDoubts gives the probes the bounds of their points.
func (t *Trace) applyDoubts() {
	t.doubts.mu.Lock()
	byPoint := t.doubts.byPoint
	t.doubts.byPoint = nil
	t.doubts.mu.Unlock()
	for id, b := range byPoint {
		if id == backend.EveryPoint {
			for _, p := range t.probes {
				p.bound = p.bound.Join(b)
			}
		} else if pt := t.points[id]; pt != nil {
			pt.probe.bound = pt.probe.bound.Join(b)
		}
	}
}
