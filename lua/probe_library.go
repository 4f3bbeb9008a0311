package lua

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/internal/value"
)

// probeLibrary is what a script can do with the probes that it has: probes(), and their methods.
type probeLibrary struct {
	probes *probeTable
	bounds *boundsTracker
	values *converter
}

func (l probeLibrary) metatable(bind binder) *lua.LTable {
	return bind.class(l.toString,
		builtin{"detach", 1, l.detach},
		builtin{"stats", 1, l.stats},
		builtin{"sites", 1, l.sites},
		builtin{"unseen", 1, l.unseen},
		builtin{"report", 1, l.report},
	)
}

// probes()
func (l probeLibrary) list(a args) int {
	list := l.values.emptyList()
	for _, p := range l.probes.all {
		if l.probes.isAttached(p) {
			list.Append(&p.self)
		}
	}
	return a.give(list)
}

// p:detach()
func (l probeLibrary) detach(a args) int {
	if err := l.probes.detach(object[*probe](a, 1, "probe")); err != nil {
		a.fail("%w", err)
	}
	return 0
}

// p:stats()
func (l probeLibrary) stats(a args) int {
	p := object[*probe](a, 1, "probe")
	l.bounds.pollProbe(p)
	p.statsRead = true
	stats := p.Stats()
	members := []value.Member{
		member("hits", unsigned(stats.Hits)), member("lost", unsigned(stats.Lost)), member("faults", unsigned(stats.Faults)),
		member("handled", unsigned(p.handled(stats))), member("filtered", unsigned(stats.Filtered)),
		member("unhandled", unsigned(p.unhandled)),
	}
	if why := p.accuracy.uncounted.Why; why != "" {
		members = append(members, member("missed", text(why)))
	}
	return a.give(l.values.toLua(withBound(p.accuracy.ofHits(), members...)))
}

// p:sites()
func (l probeLibrary) sites(a args) int {
	p := object[*probe](a, 1, "probe")
	sites := make([]*site, len(p.Sites))
	for i := range sites {
		sites[i] = &site{Site: p.Sites[i], spec: p.Name}
	}
	return a.give(l.values.siteList(sites))
}

// p:unseen()
func (l probeLibrary) unseen(a args) int {
	names := value.Value{Kind: value.KindList}
	for _, function := range object[*probe](a, 1, "probe").Unseen {
		names.Items = append(names.Items, text(function.Func))
	}
	return a.give(l.values.toLua(names))
}

// p:report()
func (probeLibrary) report(a args) int {
	p := object[*probe](a, 1, "probe")
	p.reportsLosses = true
	return a.give(&p.self)
}

// tostring(p)
func (l probeLibrary) toString(a args) int {
	p := object[*probe](a, 1, "probe")
	state := plural(uint64(len(p.Sites)), "site")
	if !l.probes.isAttached(p) {
		state = "detached"
	} else if len(p.Sites) == 0 {
		state = "pending"
	}
	return a.give(lua.LString(fmt.Sprintf("probe %s (%s)", render.Escape(p.Name), state)))
}
