package lua

import (
	"cmp"
	"slices"

	"probescript/internal/plan"
	"probescript/lua/internal/offload"
)

// lentTables is the state of the tables whose items are in the kernel. They are lent once, when the first probes are placed,
// and only the event loop runs Lua until they have come back.
type lentTables struct {
	values *converter
	phase  *phase
	timers *timers
	// interactive says that a line of the REPL may use any table at any time.
	interactive bool

	// store is nil unless some tables are lent, and returned says that some have been.
	store    *offload.Store
	returned bool
	// sharers are the probes whose handlers can reach them.
	sharers []*probe
	// why is the reason for the recall in progress, unless the kernel began that.
	why string
}

// compileJobs compiles the handlers of a batch of points. Their probes are owners.
func (o *offloadPolicy) compileJobs(jobs []offload.Job, owners []*probe) []offload.Result {
	t := &o.tables
	if t.store != nil {
		if results, ok := o.compiler.Compile(jobs, t.store); ok {
			return results
		}
		o.recallTables("a new site's handler needs its tables there")
	}
	if why := o.againstLending(); why != "" {
		results, _ := o.compiler.Compile(jobs, offload.NoStore(why))
		return results
	}
	results, store := o.compiler.Lend(jobs, o.outsiders(owners))
	if !store.IsEmpty() {
		t.store, store.Plan.Restore = store, o.restoreTables
	}
	return results
}

// againstLending returns why no table can be lent now, or "".
func (o *offloadPolicy) againstLending() string {
	switch t := &o.tables; {
	case t.interactive:
		return "a line of the REPL may use it"
	case t.returned || t.phase.wentLive():
		return "the trace has already begun"
	}
	return o.currentHazards().forTables()
}

// forTables returns why tables must get their updates in the order of the events, or "".
func (h *orderHazards) forTables() string {
	if h.stops == "" {
		return ""
	}
	return "the handler at " + h.stops + " may call exit or detach"
}

// outsiders returns the timers, and the handlers that have sites and are not being compiled.
func (o *offloadPolicy) outsiders(compiled []*probe) (all []offload.Outsider) {
	for _, t := range o.tables.timers.all {
		all = append(all, offload.Outsider{Function: t.fn, Role: "timer"})
	}
	inBatch := map[*probe]bool{}
	for _, p := range compiled {
		inBatch[p] = true
	}
	for _, p := range o.probes.all {
		if p.handler != nil && o.probes.isAttached(p) && len(p.Sites) > 0 && !inBatch[p] {
			all = append(all, offload.Outsider{Function: p.handler, Role: "handler"})
		}
	}
	return all
}

// share notes that a probe's handler shares the store, and returns that.
func (t *lentTables) share(p *probe) *plan.Store {
	if !slices.Contains(t.sharers, p) {
		t.sharers = append(t.sharers, p)
	}
	return &t.store.Plan
}

// recallTables brings back the tables that are lent. It must be called before the script's body goes on.
func (o *offloadPolicy) recallTables(why string) {
	o.tables.why = why
	o.hooks.RecallStore()
	o.tables.why = ""
}

// restoreTables implements plan.Store.Restore.
func (o *offloadPolicy) restoreTables(entries []plan.Entry) {
	t := &o.tables
	t.store.Fill(t.values.vm, entries, t.values.toLua)
	t.store, t.returned = nil, true
	if t.phase.ended() {
		return
	}
	for _, p := range t.sharers {
		o.recall(p, cmp.Or(t.why, "a handler that shares its tables has had to leave the kernel, or to pass a hit to Lua"))
	}
}
