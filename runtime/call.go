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
// replaced by that of the next call at its place, or forgotten when newer ones need the memory.
type calls struct {
	// share is the part of Config.Buffer that they may take, beyond heldBase.
	share int64
	// Each generation has half of the memory.
	recent, old generation
}

type generation struct {
	chains map[frame]chain
	size   int64
}

// chain is the entries at one frame, outermost first, and the memory that they take.
type chain struct {
	entries []*Event
	size    int64
}

// heldBase is the memory that calls have with any buffer, and heldOverhead what a record takes besides its data.
const heldBase, heldOverhead = 16 << 20, 200

// newCalls leaves a quarter of the buffer to the queue, through which the returns must come.
func newCalls(buffer int64) calls { return calls{share: buffer - (buffer+3)/4} }

// borrowed is how much of the share is in use.
func (c *calls) borrowed() int64 { return min(max(c.recent.size+c.old.size-heldBase, 0), c.share) }

func frameOf(e *Event, call plan.Call) frame { return frame{e.point.site, e.PID, call.Key} }

// begin holds the record of an entry.
func (c *calls) begin(entry *Event) {
	call, continues := entry.record().Begun()
	at := frameOf(entry, call)
	around, half := c.remove(at), (heldBase+c.share)/2
	if !continues || around.size > half {
		if continues {
			entry.point.probe.lost += uint64(len(around.entries))
		}
		around = chain{}
	}
	if c.recent.chains == nil || c.recent.size > half {
		c.recent, c.old = generation{chains: map[frame]chain{}}, c.recent
	}
	held := chain{append(around.entries, entry), around.size + int64(cap(entry.data)) + heldOverhead}
	c.recent.chains[at] = held
	c.recent.size += held.size
}

func (c *calls) remove(at frame) chain {
	for _, g := range [...]*generation{&c.recent, &c.old} {
		if held, ok := g.chains[at]; ok {
			delete(g.chains, at)
			g.size -= held.size
			return held
		}
	}
	return chain{}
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
