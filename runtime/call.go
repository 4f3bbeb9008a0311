package runtime

import (
	"probescript/internal/bound"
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

// sharedStack is the bound of a probe that has had an unpaired return. An earlier one may have passed for another call's.
var sharedStack = bound.Bound{Kind: bound.About, Why: "several calls were in progress at one stack address, as in fibers that share a stack, " +
	"so a return may be missing, or have the values of another call's entry"}

// calls holds the records of entries until their returns. A call that is unwound never returns: its record is
// replaced by that of the next call at its place, or forgotten when newer ones need the memory.
type calls struct {
	// share is the part of Config.Buffer that they may take, beyond heldBase.
	share int64
	// Each generation has half of the memory.
	recent, old generation
}

type generation struct {
	chains map[frame]*entry
	size   int64
}

// entry is the record with which a call began. It heads a chain of the calls at its frame.
type entry struct {
	Event
	made plan.Record
	// outer is the call that led to this one by tail calls, or nil. The chain has so many calls, and takes size bytes.
	outer *entry
	calls uint64
	size  int64
}

// heldBase is the memory that calls have with any buffer, and heldOverhead what a record takes besides its data.
const heldBase, heldOverhead = 16 << 20, 250

// newCalls leaves a quarter of the buffer to the queue, through which the returns must come.
func newCalls(buffer int64) calls { return calls{share: buffer - (buffer+3)/4} }

// borrowed is how much of the share is in use.
func (c *calls) borrowed() int64 { return min(max(c.recent.size+c.old.size-heldBase, 0), c.share) }

func frameOf(e *Event, call plan.Call) frame { return frame{e.point.site, e.PID, call.Key} }

// begin holds the record of an entry.
func (c *calls) begin(e *entry) {
	call, continues := e.made.Begun()
	at := frameOf(&e.Event, call)
	outer, half := c.remove(at), (heldBase+c.share)/2
	e.outer, e.calls, e.size = nil, 1, int64(cap(e.data))+heldOverhead
	switch {
	case outer == nil || !continues:
	case outer.size > half || e.point.probe.mayHaveLost(outer.hit, e.hit): // outer might be a call whose return was lost
		e.point.probe.unjoined += outer.calls
	default:
		e.outer, e.calls, e.size = outer, e.calls+outer.calls, e.size+outer.size
	}
	if c.recent.chains == nil || c.recent.size > half {
		c.recent, c.old = generation{chains: map[frame]*entry{}}, c.recent
	}
	c.recent.chains[at] = e
	c.recent.size += e.size
}

func (c *calls) remove(at frame) *entry {
	for _, g := range [...]*generation{&c.recent, &c.old} {
		if e := g.chains[at]; e != nil {
			delete(g.chains, at)
			g.size -= e.size
			return e
		}
	}
	return nil
}

// end returns the innermost of the calls that a return ends, or nil if the record of its entry was lost.
func (c *calls) end(exit *Event) *entry {
	call := exit.record().Ended()
	e := c.remove(frameOf(exit, call))
	if e == nil {
		return nil
	}
	if last, _ := e.made.Begun(); last != call {
		return nil
	}
	return e
}
