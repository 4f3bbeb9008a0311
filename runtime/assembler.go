package runtime

import (
	"slices"
	"time"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/queue"
)

// batchSize is the most hits that one call of Events takes.
const batchSize = 512

// assembler turns the hits in the queue into events.
type assembler struct {
	table      *table
	queue      *queue.Queue
	scope      *scope
	collector  *collector
	offloader  *offloader
	overwrites *overwrites

	lent     Event // for the probes that borrow
	calls    calls
	returned []*Event // of a return that ended several calls, not taken yet
	// began and latest are the times of going live and of the last event, on the clock of perf.Now.
	began, latest uint64
}

// pop takes the next hit from the queue, unless an earlier one has left events over. It reports whether next may be called.
func (a *assembler) pop(hit *backend.Hit) bool { return len(a.returned) > 0 || a.queue.Pop(hit) }

// mergeIfIdle merges the waiting tallies if no event can come before them.
func (a *assembler) mergeIfIdle() {
	if c := a.collector; len(c.waiting) > 0 && a.isEmpty() {
		c.merge(c.synced)
	}
}

// catchUp is plan.Offloader.Collect.
func (a *assembler) catchUp() {
	if a.collector.alarm != nil {
		a.collector.sync()
		a.mergeIfIdle()
	}
}

// isEmpty reports whether no event waits to be taken.
func (a *assembler) isEmpty() bool { return len(a.returned) == 0 && a.queue.Empty() }

// next returns the next event, and enters it in its probe's account. That is one that an earlier hit left over, or
// else that of this hit. It returns nil if there is none.
func (a *assembler) next(hit *backend.Hit) *Event {
	var e *Event
	if len(a.returned) == 0 {
		e = a.take(hit)
	} else {
		e, a.returned = a.returned[0], a.returned[1:]
	}
	if e == nil || a.table.points[e.point.ID] == nil {
		return nil
	}
	e.point.probe.taken++
	e.point.probe.events++
	e.point.probe.faults += uint64(e.point.Plan.FailedReads(e.record()))
	if e.entry != nil {
		e.point.probe.faults += uint64(e.entry.point.Plan.FailedReads(e.entry.made))
	}
	return e
}

// take turns a hit into an event. It returns nil for one that makes none. If it makes more, it leaves those in a.returned.
func (a *assembler) take(hit *backend.Hit) *Event {
	pt := a.table.points[hit.Point]
	if pt == nil || a.overwrites.isStale(pt, hit.Time) {
		return nil
	}
	a.scope.claim(hit)
	if pt.probe.hasStore { // the hit comes after all that changed the store
		a.offloader.recallStore()
		a.latest = max(a.latest, a.offloader.storeTime)
	}
	a.collector.mergeBefore(hit.Time)
	a.latest = max(a.latest, hit.Time)
	e := &a.lent
	if e.entry != nil { // it is lent no longer
		e.point.probe.spare, e.entry = e.entry, nil
	}
	var begun *entry
	switch {
	case pt.Role == plan.Begins:
		if begun, pt.probe.spare = pt.probe.spare, nil; begun == nil {
			begun = new(entry)
		}
		e, begun.data = &begun.Event, append(begun.data[:0], hit.Data...)
	case pt.probe.Borrows:
		e.data = append(e.data[:0], hit.Data...)
	default:
		e = newEvent(hit.Data)
	}
	e.PID, e.TID, e.CPU, e.Time = hit.PID, hit.TID, int32(hit.CPU), time.Duration(a.latest-a.began)
	e.point, e.comm, e.hit = pt, hit.Comm, hit.Time
	if pt.Unpaired.Is(e.record()) {
		pt.probe.bound = pt.probe.bound.Join(sharedStack)
		return e
	}
	switch pt.Role {
	case plan.Alone:
		return e
	case plan.Begins:
		begun.made = e.record()
		a.calls.begin(begun)
	case plan.Ends:
		last := a.calls.end(e)
		if last == nil {
			pt.probe.unjoined++
			return nil
		}
		for outer := last.outer; outer != nil; outer = outer.outer {
			same := *e
			same.entry, same.data = outer, slices.Clone(e.data)
			a.returned = append(a.returned, &same)
		}
		e.entry = last
		return e
	}
	return nil
}
