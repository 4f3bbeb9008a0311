package runtime

import (
	"cmp"
	"slices"
	"time"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

const (
	// collectEvery is how long tallies stay in the kernel at most, unless events are left untaken.
	collectEvery = 100 * time.Millisecond
	// maxWaiting bounds the tallies that wait for earlier events. Past it they stay in the kernel, whose maps then fill.
	maxWaiting = 1 << 16
)

// tallies are the hits that were handled in the kernel. They take their turn among the events, by the time of the
// first of each key, so that an aggregation meets its keys in the order that it would from Lua alone.
type tallies struct {
	// alarm is set once a point has a handler, and updates once a handler does more than drop hits.
	alarm   *time.Timer
	updates bool
	// waiting have been collected, and are sorted by their first hits.
	waiting []backend.Tallied
	// Every hit before synced is in the queue or in waiting, and every tally from before collected is in waiting.
	synced, collected uint64
}

// offload gives a point the steps of its probe's handler, if it has any and the back end can run them.
func (t *Trace) offload(pt *point) {
	owner := cmp.Or(pt.probe.owner, pt.probe)
	if _, able := t.backend.(backend.Tallier); !able || t.compile == nil || owner.recalled || !pt.Plan.Emit || pt.Role == plan.Begins {
		return
	}
	with := *pt.Plan
	if with.Handler = t.compile(owner, pt.site, &pt.Point.Point); with.Handler == nil {
		return
	}
	if pt.Unpaired != nil {
		with.Handler = &plan.Test{If: with.Captures[len(with.Captures)-1].From, Then: &plan.Send{}, Else: with.Handler}
	}
	pt.Plan, pt.tallies = &with, plan.Tallies(with.Handler)
	t.tallies.updates = t.tallies.updates || slices.ContainsFunc(pt.tallies, func(t *plan.Tally) bool { return t.Merge != nil })
	if t.tallies.alarm == nil {
		t.tallies.alarm = time.AfterFunc(collectEvery, t.wake)
	}
}

// attachOrRecall is attach, without the handlers if the kernel takes the points only then.
func (t *Trace) attachOrRecall(probes []*Probe) ([]*point, error) {
	points, refusal := t.attach(probes)
	if refusal == nil || !slices.ContainsFunc(points, func(pt *point) bool { return pt.tallies != nil }) {
		return points, refusal
	}
	compile := t.compile
	t.compile = nil
	points, err := t.attach(probes)
	if t.compile = compile; err == nil {
		for _, p := range probes {
			cmp.Or(p.owner, p).recall()
		}
		t.explain("the handlers run in Lua after all: " + refusal.Error())
	}
	return points, err
}

// recall is plan.Offloader.Recall.
func (p *Probe) recall() {
	p.recalled = true
	if tallier, ok := p.trace.backend.(backend.Tallier); ok && p.id != nil {
		tallier.Recall(*p.id)
	}
}

// catchUp is plan.Offloader.Collect.
func (t *Trace) catchUp() {
	if t.tallies.alarm != nil {
		t.sync()
		t.mergeIfIdle()
	}
}

// collect takes the kernel's tallies, given a time before which every record is in the queue.
func (t *Trace) collect(synced uint64) error {
	tallier, ok := t.backend.(backend.Tallier)
	all := &t.tallies
	if !ok || all.alarm == nil {
		return nil
	}
	all.alarm.Reset(collectEvery)
	all.synced, all.collected = synced, perf.Now()
	err := tallier.Collect(func(hits backend.Tallied) { all.waiting = append(all.waiting, hits) })
	slices.SortStableFunc(all.waiting, func(a, b backend.Tallied) int { return cmp.Compare(a.First, b.First) })
	return err
}

// collectIfDue collects at the alarm.
func (t *Trace) collectIfDue() {
	if all := &t.tallies; all.alarm != nil && perf.Now()-all.collected >= uint64(collectEvery) && len(all.waiting) < maxWaiting {
		t.sync()
	}
}

// mergeBefore merges the tallies that began before an event's time.
func (t *Trace) mergeBefore(event uint64) {
	if t.tallies.updates && event > t.tallies.collected {
		t.sync()
	}
	t.merge(event)
}

func (t *Trace) mergeIfIdle() {
	if len(t.tallies.waiting) > 0 && t.isEmpty() {
		t.merge(t.tallies.synced)
	}
}

func (t *Trace) merge(until uint64) {
	for all := &t.tallies; len(all.waiting) > 0 && all.waiting[0].First <= until; all.waiting = all.waiting[1:] {
		hits := &all.waiting[0]
		pt := t.points[hits.Point]
		if pt == nil {
			continue
		}
		if merge := pt.tallies[hits.Tally].Merge; merge != nil {
			merge(&hits.Tallied)
			pt.probe.taken += hits.Count
		} else {
			pt.probe.filtered += hits.Count
		}
	}
}
