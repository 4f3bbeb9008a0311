package lua

import (
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/lua/internal/flow"
)

const (
	// auditEvery is how soon a loss shows in the output, the timeline and the metrics.
	auditEvery = 100 * time.Millisecond
	// auditShare is the inverse of the share of the time that it may take to look, with many sites.
	auditShare = 50
)

// audit keeps the bounds of a session's results up to date: it reads the probes' shortfalls, and finds the aggregations
// that depend on each. While all probes are exact it does nothing but read.
type audit struct {
	session *session
	script  *flow.Script
	// due receives when it is time for a round.
	due   chan struct{}
	alarm *time.Timer

	// short are the probes that are not exact.
	short []*probe
	// polled says that no event has been handled since the shortfalls were read, and linked that the aggregations'
	// sources are as the script's code now implies.
	polled, linked bool
	// version rises whenever a bound may have changed.
	version uint64
}

// newAudit must be called before any script runs.
func newAudit(s *session) *audit {
	au := &audit{session: s, due: make(chan struct{}, 1)}
	au.alarm = time.AfterFunc(auditEvery, func() { nudge(au.due) })
	au.script = flow.New(s.vm, []*lua.LTable{s.aggs.meta, s.probeMeta}, func(v lua.LValue) (int, bool) {
		g, ok := held[*aggregation](v)
		if ok && g.Kind != plan.AggregateCount {
			return 1, true
		}
		return 0, ok
	}, func(v lua.LValue) bool {
		_, ok := held[*probe](v)
		return ok
	})
	return au
}

// expire is due when the script may have changed what its handlers can reach.
func (au *audit) expire() { au.polled, au.linked = false, false }

// poll reads the shortfalls, unless that has been done since the last event.
func (au *audit) poll() {
	if au.polled {
		return
	}
	au.polled = true
	for _, p := range au.session.probes {
		au.pollOne(p)
	}
	if len(au.short) > 0 && au.session.handling == nil && au.session.trace.Idle() {
		for _, p := range au.short {
			p.short.settled = p.short.lost
		}
	}
}

func (au *audit) pollOne(p *probe) {
	wasExact := p.short.isExact()
	if !p.poll() {
		return
	}
	if au.version++; wasExact {
		au.short, au.linked = append(au.short, p), false
	}
}

// round brings up to date the outputs that do not wait to be asked.
func (au *audit) round() {
	s, began := au.session, time.Now()
	au.polled = false
	au.poll()
	var lost uint64
	for _, p := range au.short {
		s.notify(p)
		lost += p.short.lost
	}
	if s.metrics != nil {
		s.metrics.Lost.Store(lost)
		for _, g := range s.aggs.all {
			au.bound(g)
		}
	}
	au.alarm.Reset(max(auditEvery, auditShare*time.Since(began)))
}

// bound gives an aggregation its bounds, before it is read.
func (au *audit) bound(g *aggregation) {
	if au.link(); len(au.short) > 0 && (g.version != au.version || g.byBody) {
		if g.version = au.version; g.byBody {
			au.linkBody(g)
		}
		g.SetGaps(g.gaps(au.short))
	}
}

// restart says that an aggregation begins anew, and so does not lack the events that have been lost so far.
func (au *audit) restart(g *aggregation) {
	if au.session.handling == nil { // a handler may do so at each event, and an older reading errs on the safe side
		au.poll()
	}
	for _, p := range au.short {
		from := g.source(p)
		from.cleared, from.unsettled = p.short.lost, p.short.lost-p.short.settled
	}
	g.byBody, g.version = false, 0
}

// link finds the aggregations that depend on each probe that is not exact. It never undoes a link.
func (au *audit) link() {
	if au.poll(); au.linked || len(au.short) == 0 {
		return
	}
	au.linked = true
	au.version++
	short := make([]flow.Probe, len(au.short))
	for i, p := range au.short {
		short[i] = flow.Probe{Value: &p.self, Handler: p.handler}
	}
	for i, effect := range au.script.Analyze(short, au.callbacks()) {
		p := au.short[i]
		au.enter(p, effect.Updates)
		p.stateful = p.stateful || effect.Stateful
	}
}

// callbacks returns the functions that the session may call.
func (au *audit) callbacks() []*lua.LFunction {
	s := au.session
	all := slices.Clone(s.exitHooks)
	for _, t := range s.timers {
		all = append(all, t.fn)
	}
	for _, p := range s.probes {
		if p.handler != nil {
			all = append(all, p.handler)
		}
	}
	return all
}

func (au *audit) enter(p *probe, updates []flow.Update) {
	for _, u := range updates {
		if g, ok := held[*aggregation](u.To); ok {
			g.source(p).enter(u)
			continue
		}
		for _, g := range au.session.aggs.all {
			g.source(p).enter(u)
		}
	}
}

// linkBody is link for an aggregation to which the script's body has added. That may have used whatever a handler has
// left behind, and any aggregation or account of a probe that has been read.
func (au *audit) linkBody(g *aggregation) {
	for _, p := range au.short {
		wasRead := func(other *aggregation) bool { return other != g && other.seen && other.sources[p].isLinked() }
		if p.stateful || p.seen || slices.ContainsFunc(au.session.aggs.all, wasRead) {
			g.source(p).enter(flow.Update{Steered: true})
		}
	}
}
