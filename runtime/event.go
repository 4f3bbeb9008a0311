package runtime

import (
	"iter"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// batchSize is the most hits that one call of Events takes.
const batchSize = 512

// Event is one hit of a probe. It never changes, and stays valid for as long as it is kept, unless its
// probe Borrows.
type Event struct {
	PID, TID, CPU int32
	// Time is counted from when the first probe was placed, and never decreases from one event to the next.
	Time time.Duration

	// hit is the time on the clock of perf.Now, as it was recorded.
	hit   uint64
	point *point
	comm  [16]byte
	data  []byte
	// entry holds the record with which a returning call began, if that made one.
	entry *entry
}

// Probe returns the probe that fired.
func (e *Event) Probe() *Probe { return e.point.probe }

// Site returns where it fired: an element of the probe's Sites.
func (e *Event) Site() *resolver.Site { return e.point.site }

// Comm returns the thread's name.
func (e *Event) Comm() string { return unix.ByteSliceToString(e.comm[:]) }

// Names returns the names of the captured values. Events of one point share the slice, so do not change it.
func (e *Event) Names() []string { return e.point.names }

// Value decodes the value that is named Names()[i]. A stack or a Go interface waits its turn at the Resolver.
func (e *Event) Value(i int) Value { return e.point.Decode(i, e.record()) }

func (e *Event) record() plan.Record {
	r := plan.Record{Captures: len(e.point.Plan.Captures), Data: e.data, Unwinder: (*unwinding)(e)}
	if e.entry != nil {
		r.Entry = &e.entry.made
	}
	return r
}

// Ready receives when there may be something new: events, a command's status, or the end. Range over Events then.
func (t *Trace) Ready() <-chan struct{} { return t.ready }

// Events takes one batch of the waiting events, in causal order, and never blocks. A batch is small, so that timers
// get their turn. If events are left, also after a break, Ready receives again.
func (t *Trace) Events() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		t.revisit()
		t.collectIfDue()
		t.judgeCosts()
		t.tell()
		defer func() {
			t.queue.SetAside(t.calls.borrowed())
			t.mergeIfIdle()
			if !t.closed && !t.isEmpty() {
				t.wake()
			}
		}()
		var hit backend.Hit
		for n := 0; n < batchSize && !t.closed && (len(t.returned) > 0 || t.queue.Pop(&hit)); n++ {
			if e := t.next(&hit); e != nil && !yield(e) {
				return
			}
		}
	}
}

// Idle reports whether all the events that have arrived have been taken.
func (t *Trace) Idle() bool { return t.closed || t.isEmpty() }

// isEmpty reports whether no event waits to be taken.
func (t *Trace) isEmpty() bool { return len(t.returned) == 0 && t.queue.Empty() }

// next returns the next event, and enters it in its probe's account. That is one that an earlier hit left over, or
// else that of this hit. It returns nil if there is none.
func (t *Trace) next(hit *backend.Hit) *Event {
	var e *Event
	if len(t.returned) == 0 {
		e = t.take(hit)
	} else {
		e, t.returned = t.returned[0], t.returned[1:]
	}
	if e == nil || t.points[e.point.ID] == nil {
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

// take turns a hit into an event. It returns nil for one that makes none. If it makes more, it leaves those in t.returned.
func (t *Trace) take(hit *backend.Hit) *Event {
	pt := t.points[hit.Point]
	if pt == nil || t.isStale(pt, hit.Time) {
		return nil
	}
	t.claim(hit)
	t.mergeBefore(hit.Time)
	t.latest = max(t.latest, hit.Time)
	e := &t.lent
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
	e.PID, e.TID, e.CPU, e.Time = hit.PID, hit.TID, int32(hit.CPU), time.Duration(t.latest-t.began)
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
		t.calls.begin(begun)
	case plan.Ends:
		last := t.calls.end(e)
		if last == nil {
			pt.probe.unjoined++
			return nil
		}
		for outer := last.outer; outer != nil; outer = outer.outer {
			same := *e
			same.entry, same.data = outer, slices.Clone(e.data)
			t.returned = append(t.returned, &same)
		}
		e.entry = last
		return e
	}
	return nil
}

// newEvent returns an event with its own copy of data. The usual short record is in the same allocation.
func newEvent(data []byte) *Event {
	var e *Event
	switch {
	case len(data) <= 24:
		small := new(struct {
			Event
			room [24]byte
		})
		e, small.data = &small.Event, small.room[:0]
	case len(data) <= 120:
		medium := new(struct {
			Event
			room [120]byte
		})
		e, medium.data = &medium.Event, medium.room[:0]
	default:
		e = new(Event)
	}
	e.data = append(e.data, data...)
	return e
}
