package runtime

import (
	"math"

	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// placing is a point whose handler is to be compiled.
type placing = plan.Placing[Probe, resolver.Site]

// offloader gives points the steps of their probes' handlers, where the back end can run those at the hit.
type offloader struct {
	backend   *lockedBackend
	table     *table
	collector *collector
	// compile is nil where every handler runs in its own language.
	compile func([]*placing)
	// began is the time from which that of an event is counted.
	began uint64

	// store is set until it has been recalled. storeTime is then the latest time that a hit had in it.
	store     *plan.Store
	storeTime uint64
}

// addHandlers gives points the steps of their probes' handlers, if they have any.
func (o *offloader) addHandlers(points []*point) {
	if o.compile == nil || !offers[backend.Tallier](o.backend) {
		return
	}
	var batch []*placing
	var emitting []*point
	for _, pt := range points {
		if owner := pt.probe.whole(); !owner.recalled && pt.Plan.Emit && pt.Role != plan.Begins {
			batch = append(batch, &placing{Probe: owner, Site: pt.site, Point: pt.planned(), Began: o.began})
			emitting = append(emitting, pt)
		}
	}
	o.compile(batch)
	for i, compiled := range batch {
		if compiled.Handler != nil {
			o.addHandler(emitting[i], compiled)
		}
	}
}

func (o *offloader) addHandler(pt *point, compiled *placing) {
	with := *pt.Plan
	with.Handler = compiled.Handler
	if pt.Unpaired != nil {
		with.Handler = &plan.Test{If: with.Captures[len(with.Captures)-1].From, Then: &plan.Send{}, Else: with.Handler}
	}
	if compiled.Store != nil {
		with.Handler = &plan.Share{Store: compiled.Store, Then: with.Handler}
		o.store, compiled.Probe.hasStore = compiled.Store, true
		o.collector.stacks.expect(pt, compiled.Store)
	}
	pt.Plan, pt.tallies = &with, plan.Tallies(with.Handler)
	o.collector.expect(pt.tallies)
}

// recall is plan.Offloader.Recall.
func (o *offloader) recall(p *Probe) {
	p.recalled = true
	if p.hasStore {
		o.settleStore()
	}
	if p.id != nil {
		using(o.backend, func(t backend.Tallier) { t.Recall(*p.id) })
	}
}

// recallStore takes the store out of the kernel, and restores it. It reports whether there was one.
func (o *offloader) recallStore() bool {
	store := o.store
	if store == nil {
		return false
	}
	o.store = nil
	var entries []plan.Entry
	var err error
	using(o.backend, func(t backend.Tallier) {
		entries, o.storeTime, err = t.RecallStore()
		o.collector.stacks.fetch(t)
	})
	if err != nil {
		o.table.mayMiss("the effects of some events may be missing: " + err.Error())
	}
	o.collector.stacks.close()
	store.Restore(entries)
	return true
}

// settleStore is plan.Offloader.RecallStore. The tallies do not wait for earlier events, since code that sees the tables
// must find the same hits in the aggregations.
func (o *offloader) settleStore() {
	if o.recallStore() {
		o.collector.sync()
		o.collector.merge(math.MaxUint64)
	}
}
