package lua

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/resolver"
)

// probe(spec [, exprs] [, handler] [, options])
func (s *session) probe(a args) int {
	query, handler := a.probeArguments()
	if handler != nil && s.config.Script != nil && !s.config.Interactive && s.config.Timeline == "" {
		query.Reads = s.vm.Assignments.FieldsRead(handler)
	}
	return a.give(&s.addProbe(a, s.explorer.findSites(a, query), query, handler).self)
}

// attach(sites)
func (s *session) attach(a args) int {
	sites := a.sites(1)
	whole := sites[0].query
	if len(sites) != sites[0].siblings || slices.ContainsFunc(sites, func(other *site) bool { return other.query != whole }) {
		whole = nil
	}
	return a.give(&s.addProbe(a, sites, whole, nil).self)
}

// addProbe makes a probe of the sites. whole is the query of which they are the complete result, or nil. With a query,
// the probe also gains the matching sites of files that are mapped later.
func (s *session) addProbe(a args, sites []*site, whole *query, handler *lua.LFunction) *probe {
	if s.phase.ended() {
		a.fail("the trace has ended, so no probe can be attached")
	}
	var specs []string
	resolved := make([]resolver.Site, len(sites))
	for i, site := range sites {
		resolved[i] = site.Site
		if !slices.Contains(specs, site.spec) {
			specs = append(specs, site.spec)
		}
		if s.config.Explain {
			site.explain(s.out)
		}
	}
	p := &probe{handler: handler, place: a.place()}
	filter := s.filterFor(a, sites, whole)
	var err error
	s.offload.whileAttaching(p, func() {
		if whole != nil {
			p.Probe, err = s.trace.AttachQueryFiltered(whole.Query, resolved, whole.pending, filter)
		} else {
			p.Probe, err = s.trace.AttachFiltered(strings.Join(specs, ", "), resolved, filter)
		}
	})
	if err != nil {
		a.fail("%w", err)
	}
	if whole != nil {
		p.Unseen = append(p.Unseen, whole.unseen...)
	}
	if s.config.Explain {
		p.explainUnseen(s.out)
	}
	p.setHandler(handler, s.vm)
	s.probes.add(p, a.Env)
	s.bounds.invalidate()
	// Between two commands the line waits, since it is the next command that will be traced.
	if s.commands.process == nil || len(s.config.PIDs) > 0 || !s.commands.exited() {
		s.summary.announce(s.commands.argv)
	}
	return p
}

// on_event(p, handler)
func (s *session) onEvent(a args) int {
	p := object[*probe](a, 1, "probe")
	handler := a.function(2)
	if s.phase != phaseSetup && p.handler != nil { // the aggregations still lack what the old handler has missed
		s.bounds.link()
	}
	s.bounds.invalidate()
	p.setHandler(handler, s.vm)
	s.offload.recall(p, "on_event has replaced it")
	s.offload.reviewNew(handler)
	return a.give(&p.self)
}
