package lua

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/lua/internal/offload"
	"probescript/resolver"
	"probescript/runtime"
)

// offloaded is what of a probe's handler runs in the kernel.
type offloaded struct {
	// others returns what the handlers can do, as of the last review.
	others  func() []rival
	results []offload.Result
	said    []string
}

// rival is a handler that runs in Lua, and what it could do.
type rival struct {
	place string
	offload.Reach
}

// newCompiler must be called before any script runs.
func (s *session) newCompiler() *offload.Compiler {
	L := s.vm.L
	methods := s.aggs.meta.RawGetString("__index")
	add := L.GetField(methods, "add")
	builtins := map[lua.LValue]string{
		L.GetGlobal("exit"): "exit", L.GetField(L.GetGlobal("os"), "exit"): "exit", L.GetGlobal("on_event"): "on_event",
		L.GetGlobal("hex"): "hex", L.GetGlobal("texts"): "texts",
	}
	return offload.New(L, offload.Host{
		Ledger: s.vm.Ledger, Key: keyOf, Value: scalar,
		Spell:   func(v plan.Value) lua.LValue { return lua.LString(render.Text(nil, v)) },
		Builtin: func(v lua.LValue) string { return builtins[v] },
		Aggregation: func(v lua.LValue) *agg.Map {
			if g, ok := held[*aggregation](v); ok && g.self.Metatable == s.aggs.meta &&
				s.aggs.meta.RawGetString("__index") == methods && methods.(*lua.LTable).RawGetString("add") == add {
				return g.Map
			}
			return nil
		},
	})
}

// offload implements plan.Offloader.Compile.
func (s *session) offload(placed *runtime.Probe, site *resolver.Site, point *plan.Point) plan.Step {
	p := s.attached[placed]
	if p == nil {
		p = s.placing
	}
	if p == nil || p.handler == nil {
		return nil
	}
	if p.offloaded == nil {
		p.offloaded = &offloaded{others: sync.OnceValue(s.rivals)}
	}
	result := offload.Result{Obstacle: replaced(p.offloaded.others())}
	if result.Obstacle == "" {
		result = s.compiler.Compile(offload.Job{
			Handler: p.handler, Point: point,
			Constant: func(name string) lua.LValue { return scalar(siteField(placed, site, name)) },
			Shared:   func(m *agg.Map) string { return shared(p.offloaded.others(), m) },
		})
	}
	switch {
	case result.Steps == nil:
		s.explainOffload(p, placed, "the handler runs in Lua: "+result.Obstacle)
		return nil
	case result.Obstacle != "":
		s.explainOffload(p, placed, "the kernel drops the hits for which the handler does nothing, and the rest runs in Lua: "+result.Obstacle)
	default:
		s.explainOffload(p, placed, "all of the handler runs in the kernel")
	}
	p.offloaded.results = append(p.offloaded.results, result)
	return result.Steps
}

func (s *session) explainOffload(p *probe, placed *runtime.Probe, sentence string) {
	if s.config.Explain && !slices.Contains(p.offloaded.said, sentence) {
		p.offloaded.said = append(p.offloaded.said, sentence)
		s.out.Say("probe %s: %s", placed.Name, sentence)
	}
}

// rivals looks at all the handlers. One that the kernel can run does nothing that matters here.
func (s *session) rivals() (all []rival) {
	for _, p := range append(slices.Clip(s.probes), s.placing) {
		if p != nil && p.handler != nil && !p.handler.IsG && (p == s.placing || s.attached[p.Probe] != nil) {
			place := fmt.Sprintf("%s:%d", p.handler.Proto.SourceName, p.handler.Proto.LineDefined)
			all = append(all, rival{place, s.compiler.ReachOf(p.handler)})
		}
	}
	return all
}

// replaced returns why no handler may run in the kernel, or "".
func replaced(others []rival) string {
	if i := slices.IndexFunc(others, func(r rival) bool { return r.Replaces }); i >= 0 {
		return others[i].place + ": this handler may call on_event"
	}
	return ""
}

// shared returns why an aggregation must get its updates in the order of the events, or "".
func shared(others []rival, m *agg.Map) string {
	for _, r := range others {
		if r.Stops {
			return fmt.Sprintf("the handler at %s may call exit or detach, and %s must not count what comes after that", r.place, m.Name)
		}
		if r.LooksAtAll || slices.Contains(r.Looks, m) {
			return fmt.Sprintf("the handler at %s may look at %s", r.place, m.Name)
		}
	}
	return ""
}

// review brings back to Lua the handlers whose results might no longer be the same in the kernel. It is due whenever
// code has been loaded, or has run outside a handler.
func (s *session) review() {
	others := sync.OnceValue(s.rivals)
	for _, p := range s.probes {
		if p.offloaded == nil || s.attached[p.Probe] == nil {
			continue
		}
		p.offloaded.others = others // for the points of files that are mapped later
		for _, result := range p.offloaded.results {
			why := replaced(others())
			for _, m := range result.Adds {
				why = cmp.Or(why, shared(others(), m))
			}
			if !result.Holds() {
				why = "new code may assign a variable that it reads"
			}
			if why != "" {
				s.recall(p, why)
				break
			}
		}
	}
}

func (s *session) recall(p *probe, why string) {
	if p.offloaded != nil {
		s.offloader.Recall(p.Probe)
		s.explainOffload(p, p.Probe, "from now on the handler runs in Lua: "+why)
		p.offloaded = nil
	}
}
