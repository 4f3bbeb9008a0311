package runtime

import (
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// offloader gives points the steps of their probes' handlers, where the back end can run those at the hit.
type offloader struct {
	backend   *lockedBackend
	collector *collector
	// compile is nil where every handler runs in its own language.
	compile func(*Probe, *resolver.Site, *plan.Point) plan.Step
}

// addHandler gives a point the steps of its probe's handler, if it has any.
func (o *offloader) addHandler(pt *point) {
	owner := pt.probe.whole()
	if o.compile == nil || !offers[backend.Tallier](o.backend) || owner.recalled || !pt.Plan.Emit || pt.Role == plan.Begins {
		return
	}
	with := *pt.Plan
	with.Handler = o.compile(owner, pt.site, pt.planned())
	if with.Handler == nil {
		return
	}
	if pt.Unpaired != nil {
		with.Handler = &plan.Test{If: with.Captures[len(with.Captures)-1].From, Then: &plan.Send{}, Else: with.Handler}
	}
	pt.Plan, pt.tallies = &with, plan.Tallies(with.Handler)
	o.collector.expect(pt.tallies)
}

// recall is plan.Offloader.Recall.
func (o *offloader) recall(p *Probe) {
	p.recalled = true
	if p.id != nil {
		using(o.backend, func(t backend.Tallier) { t.Recall(*p.id) })
	}
}
