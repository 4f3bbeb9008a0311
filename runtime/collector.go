package runtime

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/queue"
)

const (
	// collectEvery is how long tallies stay in the kernel at most, unless events are left untaken.
	collectEvery = 100 * time.Millisecond
	// maxWaiting bounds the tallies that wait for earlier events. Past it they stay in the kernel, whose maps then fill.
	maxWaiting = 1 << 16
)

// collector fetches from the back end what that does not deliver by itself: the counts of losses, and the tallies of the hits
// that were handled in the kernel. Those take their turn among the events, by the time of the first of each key, so that an
// aggregation meets its keys in the order that it would from Lua alone.
type collector struct {
	notes   *notes
	table   *table
	queue   *queue.Queue
	backend *lockedBackend
	stacks  keptStacks

	// alarm is set once a point has a handler, and updates once a handler does more than drop hits.
	alarm   *time.Timer
	updates bool
	// waiting have been collected, and are sorted by their first hits.
	waiting []backend.Tallied
	// Every hit before synced is in the queue or in waiting, and every tally from before collected is in waiting.
	synced, collected uint64
}

// expect notes the tallies of a point's handler.
func (c *collector) expect(tallies []*plan.Tally) {
	c.updates = c.updates || slices.ContainsFunc(tallies, func(t *plan.Tally) bool { return t.Merge != nil })
	if c.alarm == nil {
		c.alarm = time.AfterFunc(collectEvery, c.notes.wake)
	}
}

// sync is gather, where a failure can only bound the probes.
func (c *collector) sync() {
	if !c.backend.isOpen() {
		return
	}
	if err := c.gather(); err != nil {
		c.table.mayMiss("some events may be missing: " + err.Error())
	}
}

// gather brings every hit so far into the queue, or among the waiting tallies.
func (c *collector) gather() error {
	began := perf.Now()
	err := c.backend.sync()
	if c.alarm == nil {
		return err
	}
	using(c.backend, func(t backend.Tallier) {
		c.alarm.Reset(collectEvery)
		c.synced, c.collected = began, perf.Now()
		err = errors.Join(err, t.Collect(func(hits backend.Tallied) { c.waiting = append(c.waiting, hits) }))
		c.stacks.fetch(t)
	})
	c.stacks.name()
	slices.SortStableFunc(c.waiting, func(a, b backend.Tallied) int { return cmp.Compare(a.First, b.First) })
	return err
}

// syncIfDue collects at the alarm.
func (c *collector) syncIfDue() {
	if c.alarm != nil && perf.Now()-c.collected >= uint64(collectEvery) && len(c.waiting) < maxWaiting {
		c.sync()
	}
}

// mergeBefore merges the tallies that began before an event's time.
func (c *collector) mergeBefore(event uint64) {
	if c.updates && event > c.collected {
		c.sync()
	}
	c.merge(event)
}

// merge hands over the waiting tallies that began by a time, and enters them in their probes' accounts.
func (c *collector) merge(until uint64) {
	for len(c.waiting) > 0 && c.waiting[0].First <= until {
		hits := c.waiting[0]
		c.waiting[0] = backend.Tallied{} // the array outlasts it, and would keep its chain
		c.waiting = c.waiting[1:]
		pt := c.table.points[hits.Point]
		if pt == nil {
			continue
		}
		if merge := pt.tallies[hits.Tally].Merge; merge != nil {
			if hits.Chain != nil {
				hits.Stack = pt.stackOf(hits.Chain, hits.First)
			}
			merge(&hits.Tallied)
			pt.probe.taken += hits.Count
		} else {
			pt.probe.filtered += hits.Count
		}
	}
}

// lostAt counts what a placed point has lost, in the kernel and in the queue.
func (c *collector) lostAt(pt *point) uint64 {
	if pt.Role == plan.Begins { // what the queue loses is counted when its return comes
		return c.backend.lost(pt.ID)
	}
	return c.backend.lost(pt.ID) + c.queue.Lost(pt.ID)
}
