package runtime

import (
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/plan"
	"probescript/resolver"
)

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
func (e *Event) Value(i int) Value { return e.Compact(i).Expanded() }

// Compact is Value, but a stack has no Items until it is Expanded. It then shares its memory with other stacks, and is cheap
// to keep.
func (e *Event) Compact(i int) Value { return e.point.Decode(i, e.record()) }

func (e *Event) record() plan.Record {
	r := plan.Record{Captures: len(e.point.Plan.Captures), Data: e.data, Unwinder: (*unwinding)(e)}
	if e.entry != nil {
		r.Entry = &e.entry.made
	}
	return r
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
