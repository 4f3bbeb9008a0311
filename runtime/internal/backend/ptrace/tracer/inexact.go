package tracer

import "probescript/runtime/internal/backend"

// markInexact reports, once, that a point may have missed hits.
func (t *tracer) markInexact(id backend.PointID, why string) {
	if !t.inexact[id] {
		t.inexact[id] = true
		t.out.send(&Report{Inexact: &Inexact{id, why}})
	}
}

// markMissed marks the points of a breakpoint as inexact, because it is missing from a thread's code. Their slots may
// go out of date meanwhile, so they are cleared.
func (t *tracer) markMissed(th *thread, b *breakpoint, why string) {
	for _, p := range t.points[b.file][b.offset] {
		t.markInexact(p.ID, why)
		delete(th.slots, p.Site)
	}
	if b.isReturnAddress {
		t.markReturnsMissed(why)
	}
}

// markReturnsMissed marks every AtReturn point as inexact.
func (t *tracer) markReturnsMissed(why string) {
	for _, inFile := range t.points {
		for _, points := range inFile {
			for _, p := range points {
				if p.AtReturn {
					t.markInexact(p.ID, why)
				}
			}
		}
	}
}

// markAllMissed marks every point as inexact, including those attached later, because some process runs without probes.
func (t *tracer) markAllMissed(why string) {
	t.whyUnprobed = why
	t.markInexact(backend.EveryPoint, why)
}
