package lua

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/output"
	"probescript/lua/internal/scalar"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// offloadPolicy decides which handlers run in the kernel. It compiles a handler when the trace places one of its points,
// and recalls it to Lua when a change in the script could make the kernel's result differ from Lua's.
type offloadPolicy struct {
	hooks    *plan.Offloader[runtime.Probe, resolver.Site]
	compiler *offload.Compiler
	probes   *probeTable
	out      *output.Streams
	explains bool // --explain
	tables   lentTables

	attaching *probe        // the probe that is being made, which is not yet in the table
	hazards   *orderHazards // computed when first needed after a review; while it is nil, nothing runs in the kernel
}

// offloaded is the part of a probe's handler that runs in the kernel.
type offloaded struct {
	results   []offload.Result // one for each point
	explained []string         // the sentences that --explain has printed
}

// newOffloadCompiler must be called after the builtins are installed, and before any script runs.
func newOffloadCompiler(machine *vm.VM, aggregationMeta *lua.LTable) *offload.Compiler {
	L := machine.L
	methods := aggregationMeta.RawGetString("__index")
	add := L.GetField(methods, "add")
	builtins := map[lua.LValue]string{
		L.GetGlobal("exit"): "exit", L.GetField(L.GetGlobal("os"), "exit"): "exit", L.GetGlobal("check_args"): "exit",
		L.GetGlobal("on_event"): "on_event", L.GetGlobal("hex"): "hex", L.GetGlobal("texts"): "texts",
	}
	return offload.New(L, offload.Host{
		Assignments: machine.Assignments,
		Builtin:     func(v lua.LValue) string { return builtins[v] },
		Aggregation: func(v lua.LValue) *agg.Map {
			// The kernel can stand in for add only while the script has not replaced that method.
			if g, ok := held[*aggregation](v); ok && g.self.Metatable == aggregationMeta &&
				aggregationMeta.RawGetString("__index") == methods && methods.(*lua.LTable).RawGetString("add") == add {
				return g.Map
			}
			return nil
		},
	})
}

// whileAttaching calls attach, which gives a new probe to the trace. A live trace asks for the handler's steps at once.
func (o *offloadPolicy) whileAttaching(p *probe, attach func()) {
	o.attaching = p
	o.reviewNew(p.handler)
	attach()
	o.attaching = nil
}

// compile implements plan.Offloader.Compile.
func (o *offloadPolicy) compile(batch []*plan.Placing[runtime.Probe, resolver.Site]) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(at *plan.Placing[runtime.Probe, resolver.Site]) bool {
		p := o.owner(at.Probe)
		return p == nil || p.handler == nil
	})
	jobs, owners := make([]offload.Job, len(batch)), make([]*probe, len(batch))
	for i, at := range batch {
		owners[i] = o.owner(at.Probe)
		jobs[i] = offload.Job{
			Handler: owners[i].handler, Point: at.Point, Began: at.Began,
			Constant: func(name string) lua.LValue { return scalar.ToLua(siteField(at.Probe, at.Site, name)) },
			Shared:   o.currentHazards().forAggregation,
		}
	}
	results := slices.Repeat([]offload.Result{{Obstacle: o.currentHazards().forAllHandlers()}}, len(jobs))
	if len(jobs) > 0 && results[0].Obstacle == "" {
		results = o.compileJobs(jobs, owners)
	}
	for i, at := range batch {
		o.enter(owners[i], at.Probe.Name, results[i])
		if at.Handler = results[i].Steps; results[i].Shares {
			at.Store = o.tables.share(owners[i])
		}
	}
}

// owner returns the script's probe for one of the trace, or nil.
func (o *offloadPolicy) owner(placed *runtime.Probe) *probe {
	return cmp.Or(o.probes.attached[placed], o.attaching)
}

// enter notes and explains what has become of a probe's handler at one point.
func (o *offloadPolicy) enter(p *probe, name string, result offload.Result) {
	if p.offloaded == nil {
		p.offloaded = new(offloaded)
	}
	switch {
	case result.Steps == nil:
		o.explain(p, name, "the handler runs in Lua: "+result.Obstacle)
		return
	case result.Obstacle != "":
		o.explain(p, name, "the kernel drops the hits for which the handler does nothing, and the rest runs in Lua: "+result.Obstacle)
	default:
		o.explain(p, name, "all of the handler runs in the kernel")
	}
	p.offloaded.results = append(p.offloaded.results, result)
}

// explain prints a decision for --explain, once for each probe.
func (o *offloadPolicy) explain(p *probe, name, sentence string) {
	if o.explains && !slices.Contains(p.offloaded.explained, sentence) {
		p.offloaded.explained = append(p.offloaded.explained, sentence)
		o.out.Say("probe %s: %s", name, sentence)
	}
}

// collect merges what the kernel has aggregated. It must be called before Lua other than a handler runs.
func (o *offloadPolicy) collect() { o.hooks.Collect() }

// review recalls the handlers whose results might no longer be the same in the kernel. It must be called after code has
// been loaded, or has run outside a handler, and before events are handled or probes go live.
func (o *offloadPolicy) review() {
	o.hazards = nil
	o.recallUnsafe()
}

// reviewNew is review after one handler has been added. It looks at the others only if it must, since a script may make
// thousands.
func (o *offloadPolicy) reviewNew(handler *lua.LFunction) {
	if o.hazards == nil || !isLuaFunction(handler) {
		return
	}
	if reach := o.compiler.Survey()(handler); reach.Adds { // another handler may by now be able to read its aggregation
		o.review()
	} else if o.hazards.add(handler, reach) {
		o.recallUnsafe()
	}
}

// currentHazards returns the hazards of all the handlers. It looks for them once between two reviews.
func (o *offloadPolicy) currentHazards() *orderHazards {
	if o.hazards == nil {
		o.hazards = &orderHazards{reads: map[*agg.Map]string{}}
		reachOf := o.compiler.Survey()
		for _, p := range append(slices.Clip(o.probes.all), o.attaching) {
			if p != nil && isLuaFunction(p.handler) && (p == o.attaching || o.probes.isAttached(p)) {
				o.hazards.add(p.handler, reachOf(p.handler))
			}
		}
	}
	return o.hazards
}

// recallUnsafe recalls each handler that meets a hazard, or that took a variable for a constant which no longer is one.
func (o *offloadPolicy) recallUnsafe() {
	if o.tables.store != nil && o.currentHazards().forTables() != "" {
		o.recallTables(o.currentHazards().forTables())
	}
	for _, p := range o.probes.all {
		if p.offloaded == nil || !o.probes.isAttached(p) {
			continue
		}
		for _, result := range p.offloaded.results {
			why := o.currentHazards().forAllHandlers()
			for _, m := range result.Adds {
				why = cmp.Or(why, o.currentHazards().forAggregation(m))
			}
			if !result.Holds() {
				why = "new code may assign a variable that it reads"
			}
			if why != "" {
				o.recall(p, why)
				break
			}
		}
	}
}

// recall makes a probe's handler run in Lua from now on.
func (o *offloadPolicy) recall(p *probe, why string) {
	if p.offloaded != nil {
		o.explain(p, p.Name, "from now on the handler runs in Lua: "+why)
		p.offloaded = nil
		o.hooks.Recall(p.Probe)
	}
}
