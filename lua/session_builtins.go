package lua

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/internal/bound"
)

// install adds probescript's globals to those of the VM. A new builtin needs a line here, a row in the manual's
// reference, its types in tools/dist/types.go and its name in .luacheckrc.
func (s *session) install() {
	L := s.vm.L
	probes := probeLibrary{&s.probes, &s.bounds, &s.values}
	s.bind.define(L.G.Global,
		builtin{"resolve", 3, s.explorer.resolve},
		builtin{"attach", 1, s.attach},
		builtin{"on_event", 2, s.onEvent},
		builtin{"probe", 4, s.probe},
		builtin{"probes", 0, probes.list},
		builtin{"run", many, s.run},
		builtin{"wait", 1, s.wait},
		builtin{"every", 2, s.timers.every},
		builtin{"after", 2, s.timers.after},
		builtin{"on_exit", 1, s.onExit},
		builtin{"exit", 1, exit},
		builtin{"check_args", 2, checkArgs(s.out)},
		builtin{"list", 1, s.explorer.builtin("list")},
		builtin{"lines", 1, s.explorer.builtin("lines")},
		builtin{"vars", 1, s.explorer.builtin("vars")},
		builtin{"ptype", 1, s.explorer.builtin("ptype")},
		builtin{"help", 1, s.console.help},
		builtin{"why", many, s.why},
		builtin{"texts", 1, texts},
		builtin{"escape", 1, escape},
		builtin{"demangle", 1, demangleName},
		builtin{"json", many, toJSON},
	)
	s.probes.meta = probes.metatable(s.bind)
	s.aggs.install(s.bind)
	s.bind.intercept(L.G.Global, "print", s.print)
	orderStreams(s.bind, s.out)
	L.SetGlobal("arg", argTable(L, s.config))
}

// print prints an event or an aggregation in the output's format. It leaves any other call to Lua's own print.
func (s *session) print(a args) int {
	if e, ok := held[*event](a.Get(1)); ok && a.GetTop() == 1 {
		s.probes.byRuntime[e.Probe()].reportsLosses = true
		s.outputs.printEvent(e.Event)
		return 0
	}
	if g, ok := held[*aggregation](a.Get(1)); ok && a.GetTop() == 1 {
		s.outputs.printAggregation(g.read())
		return 0
	}
	return callOriginal
}

// on_exit(f)
func (s *session) onExit(a args) int {
	s.callbacks.exitHooks = append(s.callbacks.exitHooks, a.function(1))
	s.bounds.invalidate()
	return 0
}

// why(a, key...), why(p), why(e), and the forms of whyAbsent
func (s *session) why(a args) int {
	var b bound.Bound
	if g, ok := held[*aggregation](a.Get(1)); ok {
		keys := s.aggs.keysOf(a, 2)
		s.bounds.update(g)
		b = g.Why(keys)
	} else if p, ok := held[*probe](a.Get(1)); ok {
		a.atMost(1)
		s.bounds.pollProbe(p)
		b = p.accuracy.ofEvents()
	} else if e, ok := held[*event](a.Get(1)); ok && a.GetTop() == 1 {
		p := s.probes.byRuntime[e.Probe()]
		s.bounds.pollProbe(p)
		b = e.Site().Bound.Join(p.accuracy.ofAllSites())
	} else {
		return whyAbsent(a)
	}
	if b.Kind == bound.Exact {
		return 0
	}
	return a.give(lua.LString(b.Kind.String()), lua.LString(b.Why))
}
