package tracer

import "probescript/runtime/internal/backend"

// doubt reports, once, that a point may have missed hits.
func (t *tracer) doubt(id backend.PointID, why string) {
	if !t.inexact[id] {
		t.inexact[id] = true
		t.out.send(&Report{Inexact: &Inexact{id, why}})
	}
}

// miss reports the points that need a breakpoint which is out of a thread's code. Their slots may go out of date
// meanwhile, so they are cleared.
func (t *tracer) miss(th *thread, b *breakpoint, why string) {
	for _, p := range t.points[b.file][b.offset] {
		t.doubt(p.ID, why)
		delete(th.slots, p.Site)
	}
	if b.awaited {
		t.missReturns(why)
	}
}

// missReturns reports the points that are AtReturn.
func (t *tracer) missReturns(why string) {
	for _, inFile := range t.points {
		for _, points := range inFile {
			for _, p := range points {
				if p.AtReturn {
					t.doubt(p.ID, why)
				}
			}
		}
	}
}

// missAll reports every point, and each that is attached later, since a process runs unprobed.
func (t *tracer) missAll(why string) {
	t.unseen = why
	t.doubt(backend.EveryPoint, why)
}
