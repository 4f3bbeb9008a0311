package lua

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/offload"
	"probescript/resolver"
	"probescript/runtime"
)

// offloaded is what of a probe's handler runs in the kernel.
type offloaded struct {
	results []offload.Result
	said    []string
}

// newCompiler must be called before any script runs.
func (s *session) newCompiler() *offload.Compiler {
	L := s.vm.L
	methods := s.aggs.meta.RawGetString("__index")
	add := L.GetField(methods, "add")
	builtins := map[lua.LValue]string{
		L.GetGlobal("exit"): "exit", L.GetField(L.GetGlobal("os"), "exit"): "exit", L.GetGlobal("on_event"): "on_event",
		L.GetGlobal("check_args"): "exit", L.GetGlobal("hex"): "hex", L.GetGlobal("texts"): "texts",
	}
	return offload.New(L, offload.Host{
		Ledger: s.vm.Ledger, Key: keyOf, Value: scalar,
		Spell:   func(v value.Value) lua.LValue { return lua.LString(render.Text(nil, v)) },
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
		p.offloaded = new(offloaded)
	}
	result := offload.Result{Obstacle: s.rivals().replaced()}
	if result.Obstacle == "" {
		result = s.compiler.Compile(offload.Job{
			Handler: p.handler, Point: point,
			Constant: func(name string) lua.LValue { return scalar(siteField(placed, site, name)) },
			Shared:   s.rivals().shared,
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

// review brings back to Lua the handlers whose results might no longer be the same in the kernel. It is due whenever
// code has been loaded, or has run outside a handler, and events are to be handled or probes to go live.
func (s *session) review() {
	s.known = nil
	s.recheck()
}

// admit is review for a handler that is new. It looks at the others only if it must, since a script may make thousands.
func (s *session) admit(handler *lua.LFunction) {
	if s.known == nil || !inLua(handler) { // while it is nil, nothing runs in the kernel
		return
	}
	if reach := s.compiler.Survey()(handler); reach.Adds { // another may have come to see its aggregation
		s.review()
	} else if s.known.add(handler, reach) {
		s.recheck()
	}
}

func (s *session) recheck() {
	for _, p := range s.probes {
		if p.offloaded == nil || s.attached[p.Probe] == nil {
			continue
		}
		for _, result := range p.offloaded.results {
			why := s.rivals().replaced()
			for _, m := range result.Adds {
				why = cmp.Or(why, s.rivals().shared(m))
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
