package lua

import (
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// probe is a probe as a script holds it.
type probe struct {
	*runtime.Probe
	self    lua.LUserData
	handler *lua.LFunction // nil prints each event
	place   string         // the line that made it
	// offloaded is nil until the handler has been compiled for a point, and once it has been recalled.
	offloaded *offloaded
	// unhandled counts the events that were dropped after its handler had failed, or after a second signal.
	unhandled uint64

	short shortfall
	// stateful says that a handler of it, while it was not exact, could leave something behind for later calls.
	stateful bool
	// seen says that the script has read its account.
	seen bool
	// reports says that the output gets the news of its shortfall, although it has a handler.
	reports              bool
	inOutput, inTimeline notified
}

// probe(spec [, exprs] [, handler] [, options])
func (s *session) probe(a args) int {
	query := query{Query: resolver.Query{Spec: a.spec(1)}}
	var handler *lua.LFunction
	next := 2
	if a.given(next) && a.Get(next).Type() != lua.LTFunction && !isOptions(a.Get(next)) {
		query.Exprs = a.strings(next, exprList)
		next++
	} else if !a.given(next) {
		next++
	}
	if a.given(next) && a.Get(next).Type() != lua.LTTable {
		handler = a.function(next)
		next++
	} else if !a.given(next) {
		next++
	}
	if a.given(next) {
		a.options(next, &query)
	}
	a.atMost(next)
	return a.give(&s.place(a, s.find(a, &query), &query, handler).self)
}

// isOptions tells a table of options, whose keys are names, from a list of expressions.
func isOptions(value lua.LValue) bool {
	if table, ok := value.(*lua.LTable); ok {
		for first := range vm.Pairs(table) {
			return first.Type() == lua.LTString
		}
	}
	return false
}

// attach(sites)
func (s *session) attach(a args) int {
	sites := a.sites(1)
	whole := sites[0].from
	if len(sites) != sites[0].of || slices.ContainsFunc(sites, func(other *site) bool { return other.from != whole }) {
		whole = nil
	}
	return a.give(&s.place(a, sites, whole, nil).self)
}

// place makes a probe of the sites. If they are the whole of a query, it gains those of files that are mapped later.
func (s *session) place(a args, sites []*site, whole *query, handler *lua.LFunction) *probe {
	if s.stopped {
		a.fail("the trace has ended, so no probe can be attached")
	}
	var specs []string
	resolved := make([]resolver.Site, len(sites))
	for i, site := range sites {
		if resolved[i] = site.Site; !slices.Contains(specs, site.spec) {
			specs = append(specs, site.spec)
		}
		if s.config.Explain {
			site.explain(s.out)
		}
	}
	p := &probe{handler: handler, place: a.place()}
	s.placing = p
	s.admit(handler)
	var err error
	if whole != nil {
		p.Probe, err = s.trace.AttachQuery(whole.Query, resolved, whole.pending)
	} else {
		p.Probe, err = s.trace.Attach(strings.Join(specs, ", "), resolved)
	}
	if s.placing = nil; err != nil {
		a.fail("%w", err)
	}
	if whole != nil {
		p.Unseen = append(p.Unseen, whole.unseen...)
	}
	for i := 0; s.config.Explain && i < len(p.Unseen); i++ {
		s.out.Say("probe %s: %s has no site", p.Name, p.Unseen[i].Func)
		explainBound(s.out, &p.Unseen[i])
	}
	s.setHandler(p, handler)
	p.self = lua.LUserData{Value: p, Env: a.Env, Metatable: s.probeMeta}
	s.probes, s.owners[p.Probe], s.attached[p.Probe] = append(s.probes, p), p, p
	s.audit.expire()
	if s.process == nil || len(s.config.PIDs) > 0 || !s.exited() { // otherwise it is the next command that is traced
		s.announce()
	}
	return p
}

// on_event(p, handler)
func (s *session) onEvent(a args) int {
	p := object[*probe](a, 1, "probe")
	handler := a.function(2)
	if s.begun && p.handler != nil { // what the old one has missed stays missing
		s.audit.link()
	}
	s.audit.expire()
	s.setHandler(p, handler)
	s.recall(p, "on_event has replaced it")
	s.admit(p.handler)
	return a.give(&p.self)
}

func (s *session) setHandler(p *probe, handler *lua.LFunction) {
	p.handler, p.Borrows = handler, handler == nil || s.vm.Ledger.OnlyIndexes(handler)
}

// probes()
func (s *session) listProbes(a args) int {
	list := s.tracedTable(&origin{Value: value.Value{Kind: value.KindList}})
	for _, p := range s.probes {
		if s.attached[p.Probe] != nil {
			list.Append(&p.self)
		}
	}
	return a.give(list)
}

// p:detach()
func (s *session) probeDetach(a args) int {
	if err := s.detach(object[*probe](a, 1, "probe")); err != nil {
		a.fail("%w", err)
	}
	return 0
}

func (s *session) detach(p *probe) error {
	delete(s.attached, p.Probe)
	return p.Detach()
}

// p:stats()
func (s *session) probeStats(a args) int {
	p := object[*probe](a, 1, "probe")
	s.audit.pollOne(p)
	p.seen = true
	stats := p.Stats()
	members := []value.Member{
		member("hits", unsigned(stats.Hits)), member("lost", unsigned(stats.Lost)), member("faults", unsigned(stats.Faults)),
		member("handled", unsigned(p.handled(stats))), member("filtered", unsigned(stats.Filtered)),
		member("unhandled", unsigned(p.unhandled)),
	}
	if why := p.short.uncounted.Why; why != "" {
		members = append(members, member("missed", text(why)))
	}
	return a.give(s.toLua(withBound(p.short.ofHits(), members...)))
}

// p:sites()
func (s *session) probeSites(a args) int {
	p := object[*probe](a, 1, "probe")
	sites := make([]*site, len(p.Sites))
	for i := range sites {
		sites[i] = &site{Site: p.Sites[i], spec: p.Name}
	}
	return a.give(s.siteList(sites))
}

// p:unseen()
func (s *session) probeUnseen(a args) int {
	names := value.Value{Kind: value.KindList}
	for _, function := range object[*probe](a, 1, "probe").Unseen {
		names.Items = append(names.Items, text(function.Func))
	}
	return a.give(s.toLua(names))
}

func (p *probe) handled(stats runtime.Stats) uint64 {
	return stats.Hits - stats.Filtered - stats.Lost - p.unhandled
}

func (s *session) probeToString(a args) int {
	p := object[*probe](a, 1, "probe")
	state := plural(uint64(len(p.Sites)), "site")
	if s.attached[p.Probe] == nil {
		state = "detached"
	} else if len(p.Sites) == 0 {
		state = "pending"
	}
	return a.give(lua.LString(fmt.Sprintf("probe %s (%s)", render.Escape(p.Name), state)))
}
