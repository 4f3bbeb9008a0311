package runtime

import (
	"fmt"
	"slices"
	"time"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// About what one pass through a point costs the program, as measured in an x86-64 virtual machine.
const (
	emulatedCost = 1500 * time.Nanosecond
	steppedCost  = 6 * time.Microsecond
	returnCost   = 2 * time.Microsecond
	kernelCost   = 300 * time.Nanosecond
	ptraceCost   = 50 * time.Microsecond
	// stackCost comes on top for a copy of the stack.
	stackCost = 5 * time.Microsecond
)

const (
	// judgeEvery is the least time over which a probe's cost is judged.
	judgeEvery = time.Second
	// tolerated is the part of a CPU that a probe may cost the program without a warning.
	tolerated = 0.1
)

// meter is what was known when the costs were last judged.
type meter struct {
	at       uint64
	readings map[backend.PointID]reading // of the points that have had hits
}

type reading struct {
	offered, lost uint64
	each          time.Duration
}

// judgeCosts warns of the probes that have cost too much since it last did so, if that is long enough ago.
func (t *Trace) judgeCosts() {
	now := perf.Now()
	span := time.Duration(now - max(t.meter.at, t.began))
	if t.backend == nil || span < judgeEvery {
		return
	}
	if t.meter.at = now; t.meter.readings == nil {
		t.meter.readings = map[backend.PointID]reading{}
	}
	for _, p := range t.probes {
		if p.costly {
			continue
		}
		hits, cost := t.costOf(p)
		if share := cost.Seconds() / span.Seconds(); share > tolerated {
			p.costly = true
			t.warn(fmt.Sprintf("the probe on %s costs the program about %.0f%% of a CPU, at %.0f hits a second of about %.3g µs each; %s",
				p.Name, 100*share, float64(hits)/span.Seconds(), 1e6*cost.Seconds()/float64(hits), t.remedy(p)))
		}
	}
}

// costOf returns a probe's hits since it was last asked, and what they cost. They are counted as they arrive, since
// a slow handler takes them much later.
func (t *Trace) costOf(p *Probe) (hits uint64, cost time.Duration) {
	for _, pt := range p.placed {
		last, offered := t.meter.readings[pt.ID], t.queue.Offered(pt.ID)
		if pt.Role == plan.Begins || offered == last.offered {
			continue
		}
		lost := max(last.lost, t.backend.Lost(pt.ID))
		fresh, each := offered-last.offered+lost-last.lost, t.hitCost(pt)
		t.meter.readings[pt.ID] = reading{offered, lost, each}
		hits, cost = hits+fresh, cost+time.Duration(fresh)*each
	}
	tallied := p.taken - p.events + p.filtered - p.metered
	if p.metered += tallied; tallied == 0 {
		return hits, cost
	}
	// Tallies are not kept by point, so they count at the mean of the first few.
	const sample = 16
	var sum, points time.Duration
	for _, pt := range p.placed {
		if pt.tallies != nil && points < sample {
			sum, points = sum+t.hitCost(pt), points+1
		}
	}
	return hits + tallied, cost + time.Duration(tallied)*(sum/max(points, 1))
}

// hitCost is the cost of one event at a point, which for a return includes that of the entry.
func (t *Trace) hitCost(pt *point) time.Duration {
	if known := t.meter.readings[pt.ID].each; known != 0 {
		return known
	}
	cost := t.passCost(pt)
	if entry := t.entryOf(pt); entry != nil {
		cost += t.passCost(entry)
	}
	return cost
}

// entryOf returns the point that saves the time of the calls which a point sees return, or nil.
func (t *Trace) entryOf(exit *point) *point {
	if !exit.site.Returns {
		return nil
	}
	for _, pt := range t.points[exit.Site:] {
		if pt == nil || pt.Site != exit.Site {
			break
		}
		if slices.ContainsFunc(pt.Plan.Updates, func(u plan.Update) bool { return u.Value == plan.Expr(plan.Now{}) }) {
			return pt
		}
	}
	return nil
}

func (t *Trace) passCost(pt *point) time.Duration {
	cost := steppedCost
	switch {
	case t.backendName == byPtrace:
		return ptraceCost
	case pt.Kernel != nil:
		cost = kernelCost
	case pt.AtReturn:
		cost = returnCost
	case pt.Address != pt.own || pt.Emulated:
		cost = emulatedCost
	}
	if pt.Plan.CopiesStack() {
		cost += stackCost
	}
	return cost
}

// remedy says what would make a probe cheaper. A test in the handler would not: the trap is what costs.
func (t *Trace) remedy(p *Probe) string {
	const rarer = "probe a place that is reached less often, or trace for a short time with -d"
	switch {
	case t.backendName == byPtrace && !t.inARM(p):
		return "the bpf back end, which needs root, costs a tenth of that or less; or " + rarer
	case p.copiesStacks():
		return "leave out $stack, " + rarer
	case len(p.Sites) > 1:
		return "name fewer sites, " + rarer
	case len(p.Sites) == 1 && p.Sites[0].Returns:
		return "the entry alone costs less than a return; or " + rarer
	}
	return rarer
}
