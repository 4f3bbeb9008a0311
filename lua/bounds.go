package lua

import (
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/lua/internal/flow"
	"probescript/lua/internal/vm"
	"probescript/runtime"
)

const (
	// publishInterval is how soon a loss shows in the output, the timeline and the metrics.
	publishInterval = 100 * time.Millisecond
	// publishBackoff keeps publishing to a fiftieth of the time when there are so many sites that it is slow.
	publishBackoff = 50
)

// boundsTracker knows which results may be wrong because events are missing. It polls the accuracy of the probes, so that
// an event pays nothing for this. Once a probe is inexact, it has package flow find the aggregations that depend on
// that probe, which is called linking them, and gives those their bounds when they are read.
type boundsTracker struct {
	trace     *runtime.Trace
	probes    *probeTable
	timers    *timers
	callbacks *callbacks
	outputs   *outputs
	analysis  *flow.Script

	// tick receives when it is time to publish.
	tick   chan struct{}
	ticker *time.Timer

	aggregations []*aggregation
	inexact      []*probe
	handling     *probe // the probe whose handler is running, or nil
	// polled says that no event has been handled since the probes were last polled.
	polled bool
	// linked says that the aggregations' dependencies are up to date with the script's functions.
	linked bool
	// version rises whenever a bound may have changed.
	version uint64
}

// newFlowAnalysis must be called after the builtins are installed, and before any script runs.
func newFlowAnalysis(machine *vm.VM, aggregationMeta, probeMeta *lua.LTable) *flow.Script {
	firstKey := func(v lua.LValue) (int, bool) {
		g, ok := held[*aggregation](v)
		if ok && g.Kind != plan.AggregateCount {
			return 1, true
		}
		return 0, ok
	}
	isProbe := func(v lua.LValue) bool {
		_, ok := held[*probe](v)
		return ok
	}
	return flow.New(machine, []*lua.LTable{aggregationMeta, probeMeta}, firstKey, isProbe)
}

func (b *boundsTracker) startTicker() {
	b.tick = make(chan struct{}, 1)
	b.ticker = time.AfterFunc(publishInterval, func() { trySend(b.tick) })
}

func (b *boundsTracker) stopTicker() { b.ticker.Stop() }

// track adds a new aggregation. midTrace says that the trace has begun.
func (b *boundsTracker) track(g *aggregation, midTrace bool) {
	b.aggregations, b.linked = append(b.aggregations, g), false
	// One that a handler makes is not excused from earlier losses, since a lost event could have made it sooner.
	if midTrace && b.handling == nil {
		b.restart(g)
	}
}

// enterHandler and leaveHandler enclose each call of a probe's handler.
func (b *boundsTracker) enterHandler(p *probe) { b.handling, b.polled = p, false }
func (b *boundsTracker) leaveHandler()         { b.handling = nil }

// invalidate must be called when probes may have lost events, or the script may have changed what its functions reach.
func (b *boundsTracker) invalidate() { b.polled, b.linked = false, false }

// invalidateLinks is invalidate for a change in the script alone.
func (b *boundsTracker) invalidateLinks() { b.linked = false }

// poll reads the accuracy of all the probes, unless that has been done since the last event.
func (b *boundsTracker) poll() {
	if b.polled {
		return
	}
	b.polled = true
	for _, p := range b.probes.all {
		b.pollProbe(p)
	}
	if len(b.inexact) > 0 && b.handling == nil && b.trace.Idle() {
		for _, p := range b.inexact {
			p.accuracy.settled = p.accuracy.lost
		}
	}
}

func (b *boundsTracker) pollProbe(p *probe) {
	wasExact := p.accuracy.isExact()
	if !p.pollAccuracy() {
		return
	}
	b.version++
	if wasExact {
		b.inexact, b.linked = append(b.inexact, p), false
	}
}

// publish brings the outputs that stream up to date: the notices among the events, and the metrics.
func (b *boundsTracker) publish() {
	began := time.Now()
	b.polled = false
	b.poll()
	var lost uint64
	for _, p := range b.inexact {
		b.outputs.noteLosses(p)
		lost += p.accuracy.lost
	}
	if metrics := b.outputs.metrics; metrics != nil {
		metrics.Lost.Store(lost)
		for _, g := range b.aggregations {
			b.update(g)
		}
	}
	b.ticker.Reset(max(publishInterval, publishBackoff*time.Since(began)))
}

// update gives an aggregation its bounds. It must be called before the aggregation is read.
func (b *boundsTracker) update(g *aggregation) {
	b.link()
	if len(b.inexact) == 0 || g.boundsVersion == b.version && !g.addedByBody {
		return
	}
	g.boundsVersion = b.version
	if g.addedByBody {
		b.linkBody(g)
	}
	g.SetGaps(g.gaps(b.inexact))
}

// restart records that an aggregation starts again from empty, so that the events lost so far no longer count against it.
func (b *boundsTracker) restart(g *aggregation) {
	// A handler may clear at each event, which is too often to poll. An older reading only makes the bound weaker.
	if b.handling == nil {
		b.poll()
	}
	for _, p := range b.inexact {
		d := g.dependencyOn(p)
		d.lostAtClear, d.unsettled = p.accuracy.lost, p.accuracy.lost-p.accuracy.settled
	}
	g.addedByBody, g.boundsVersion = false, 0
}

// link finds the aggregations that depend on each inexact probe. It never removes a dependency.
func (b *boundsTracker) link() {
	b.poll()
	if b.linked || len(b.inexact) == 0 {
		return
	}
	b.linked = true
	b.version++
	inexact := make([]flow.Probe, len(b.inexact))
	for i, p := range b.inexact {
		inexact[i] = flow.Probe{Value: &p.self, Handler: p.handler}
	}
	for i, effect := range b.analysis.Analyze(inexact, b.entryPoints()) {
		p := b.inexact[i]
		b.linkUpdates(p, effect.Updates)
		p.stateful = p.stateful || effect.Stateful
	}
}

// entryPoints returns all the functions of the script that the session may call.
func (b *boundsTracker) entryPoints() []*lua.LFunction {
	all := slices.Clone(b.callbacks.exitHooks)
	for _, t := range b.timers.all {
		all = append(all, t.fn)
	}
	for _, p := range b.probes.all {
		if p.handler != nil {
			all = append(all, p.handler)
		}
	}
	return all
}

// linkUpdates makes the targets of some updates depend on a probe. An update whose target is unknown may hit any.
func (b *boundsTracker) linkUpdates(p *probe, updates []flow.Update) {
	for _, u := range updates {
		if g, ok := held[*aggregation](u.To); ok {
			g.dependencyOn(p).add(u)
			continue
		}
		for _, g := range b.aggregations {
			g.dependencyOn(p).add(u)
		}
	}
}

// linkBody is link for an aggregation to which the script's body has added. The body is not analyzed, so it may have used
// any state that a handler keeps, and any aggregation or probe statistics that have been read.
func (b *boundsTracker) linkBody(g *aggregation) {
	for _, p := range b.inexact {
		wasRead := func(other *aggregation) bool { return other != g && other.wasRead && other.dependencies[p].exists() }
		if p.stateful || p.statsRead || slices.ContainsFunc(b.aggregations, wasRead) {
			g.dependencyOn(p).add(flow.Update{Tainted: true})
		}
	}
}
