package runtime

import (
	"probescript/internal/plan"
	"probescript/resolver"
)

// frame names the calls of one site that are in progress at one place on a stack. There are several only when tail
// calls have led back into the function.
type frame struct {
	site *resolver.Site
	pid  int32
	key  uint64
}

// calls holds the records of entries until their returns. A call that is unwound never returns: its record is
// replaced by that of the next call at its place, or forgotten when newer ones have filled the memory twice over.
type calls struct {
	recent, old map[frame]chain
	size        int
}

// chain is the entries at one frame, outermost first, and the memory that they take.
type chain struct {
	entries []*Event
	size    int
}

// heldBytes is the memory for each of the two generations, and heldOverhead what a record takes besides its data.
const heldBytes, heldOverhead = 64 << 20, 200

func frameOf(e *Event, call plan.Call) frame { return frame{e.point.site, e.PID, call.Key} }

// begin holds the record of an entry.
func (c *calls) begin(entry *Event) {
	call, continues := entry.record().Begun()
	at := frameOf(entry, call)
	around := c.remove(at)
	if !continues || around.size > heldBytes {
		if continues {
			entry.point.probe.lost += uint64(len(around.entries))
		}
		around = chain{}
	}
	if c.recent == nil || c.size > heldBytes {
		c.recent, c.old, c.size = map[frame]chain{}, c.recent, 0
	}
	held := chain{append(around.entries, entry), around.size + len(entry.data) + heldOverhead}
	c.recent[at], c.size = held, c.size+held.size
}

func (c *calls) remove(at frame) chain {
	held, recent := c.recent[at]
	if recent {
		c.size -= held.size
	} else {
		held = c.old[at]
	}
	delete(c.recent, at)
	delete(c.old, at)
	return held
}

// end returns the events of the calls that a return ends, innermost first. There are none if the entry's record was lost.
func (c *calls) end(exit *Event) []*Event {
	call := exit.record().Ended()
	entries := c.remove(frameOf(exit, call)).entries
	if len(entries) == 0 {
		return nil
	}
	if last, _ := entries[len(entries)-1].record().Begun(); last != call {
		return nil
	}
	var events []*Event
	for i := len(entries) - 1; i >= 0; i-- {
		e := *exit
		e.entry = entries[i]
		events = append(events, &e)
	}
	return events
}
