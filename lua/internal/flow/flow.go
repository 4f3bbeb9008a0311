// Package flow finds the aggregations that depend on a handler's events. It is a static taint analysis of the bytecode,
// since a handler whose events were all lost has never run.
//
// footprint.go collects all that a function can reach and change. From the footprints, [Script.Analyze] finds the
// variables and tables that are tainted: a missing event may have left them with other contents. updates.go then follows
// the registers of one function, to tell the calls of add that depend on tainted state from those that do not, and to
// learn their keys. Where it cannot, the footprint decides.
package flow

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
	"probescript/lua/internal/vm"
)

// Script is what the analysis knows of a Lua state.
type Script struct {
	assignments *compile.Assignments
	firstKey    func(lua.LValue) (int, bool)
	isProbe     func(lua.LValue) bool
	// readers are the names of the built-in functions that may return figures from an aggregation or a probe.
	readers map[lua.LString]bool
	// libraries are the tables of built-in functions, and names are what those functions are called there.
	libraries map[*lua.LTable]bool
	names     map[lua.LValue]lua.LValue
	strings   lua.LValue // their metatable
}

// New returns a Script. It must be called before any Lua has run in the machine. metatables are those of aggregations
// and probes. firstKey reports whether a value is an aggregation, and how many arguments its add takes before the keys.
func New(machine *vm.VM, metatables []*lua.LTable, firstKey func(lua.LValue) (int, bool), isProbe func(lua.LValue) bool) *Script {
	s := &Script{
		assignments: machine.Assignments, firstKey: firstKey, isProbe: isProbe, strings: machine.L.GetMetatable(lua.LString("")),
		libraries: map[*lua.LTable]bool{}, names: map[lua.LValue]lua.LValue{}, readers: map[lua.LString]bool{},
	}
	for _, name := range nonReaderLibraries {
		s.learn(machine.L.GetGlobal(name).(*lua.LTable), true)
	}
	for _, library := range append(metatables, machine.L.G.Global, s.strings.(*lua.LTable)) {
		s.learn(library, false)
	}
	delete(s.libraries, machine.L.G.Global)
	return s
}

func (s *Script) learn(library *lua.LTable, readsNothing bool) {
	s.libraries[library] = true
	for name, member := range vm.Pairs(library) {
		switch member := member.(type) {
		case *lua.LFunction:
			s.names[member] = name
			if name, ok := name.(lua.LString); ok && !readsNothing && actionsOf[name] == 0 && !slices.Contains(nonReaders, string(name)) {
				s.readers[name] = true
			}
		case *lua.LTable:
			if !s.libraries[member] && name != lua.LString("arg") {
				s.learn(member, readsNothing)
			}
		}
	}
}

// Update is a change that a function may make to an aggregation.
type Update struct {
	// To is the aggregation, or nil for any.
	To lua.LValue
	// Key is what is known of the keys.
	Key Key
	// Amount has the possible values that are added. If it is empty, the value may be anything.
	Amount [2]Term
	// Tainted says that the update depends on tainted state, so that missing events can make it wrong in either
	// direction.
	Tainted bool
}

// Key says that the part of the key at index At equals one of the terms in Is. If Is is empty, nothing is known.
type Key struct {
	At int
	Is [2]Term
}

// Term is a constant, or else a field of the event. The zero Term is neither. In a Key, the field is one that all the
// events of a site have in common, such as func.
type Term struct {
	Constant lua.LValue
	Field    string
}

// Effect is what the missing events of a handler can do to a script.
type Effect struct {
	// Updates are the handler's own, and those of any other function that read state which the handler writes.
	Updates []Update
	// Stateful says that the handler keeps state between calls.
	Stateful bool
}

// analysis is one call of Analyze.
type analysis struct {
	*Script
	footprints map[lua.LValue]*footprint
	budget     int
	// tainted has the variables, tables, aggregations and probes whose contents the missing events may have changed.
	tainted    map[any]bool
	allTainted bool
}

// budget limits the values and instructions that one analysis looks at. Past it, anything may depend on anything.
const budget = 1 << 22

// maxGroups limits the handlers whose effects are followed separately. Beyond it, handlers are analyzed in groups.
const maxGroups = 16

// Probe is a probe as the script holds it, and its handler or nil.
type Probe struct {
	Value   lua.LValue
	Handler *lua.LFunction
}

// Analyze returns the effect of each probe that missed events, given all the functions that the host calls.
func (s *Script) Analyze(inexact []Probe, all []*lua.LFunction) (effects []Effect) {
	a := &analysis{Script: s, footprints: map[lua.LValue]*footprint{}, budget: budget}
	for group := range slices.Chunk(inexact, 1+len(inexact)/maxGroups) {
		a.tainted, a.allTainted = map[any]bool{}, false
		for _, p := range group {
			a.tainted[p.Value] = true
			if p.Handler != nil {
				a.taintWrites(a.footprint(p.Handler))
			}
		}
		tainted := a.taintedUpdates(all)
		for _, p := range group {
			if p.Handler == nil {
				effects = append(effects, Effect{Updates: tainted})
				continue
			}
			f := a.footprint(p.Handler)
			updates := append(a.updates(p.Handler), tainted...)
			if f.does&erases != 0 {
				updates = append(updates, f.anyUpdates(true)...)
			}
			effects = append(effects, Effect{updates, f.opaque || len(f.assigns) > 0 || f.does&mutates != 0 && len(f.tables) > 0})
		}
	}
	return effects
}

// taintedUpdates propagates the taint through the functions until nothing changes, and returns their tainted updates.
func (a *analysis) taintedUpdates(all []*lua.LFunction) (tainted []Update) {
	var affected []*lua.LFunction
	clean := slices.Clone(all)
	for before := -1; before < len(affected); {
		before = len(affected)
		clean = slices.DeleteFunc(clean, func(fn *lua.LFunction) bool {
			f := a.footprint(fn)
			if !a.readsTaint(f, f.does) {
				return false
			}
			a.taintWrites(f)
			affected = append(affected, fn)
			return true
		})
	}
	known := map[Update]bool{}
	for _, fn := range affected {
		for _, u := range a.updates(fn) {
			if u.Tainted && !known[u] {
				known[u], tainted = true, append(tainted, u)
			}
		}
	}
	return tainted
}

// taintWrites taints all that the code with this footprint can change.
func (a *analysis) taintWrites(f *footprint) {
	a.allTainted = a.allTainted || f.opaque
	for _, v := range f.assigns {
		a.tainted[v] = true
		if g, ok := v.(global); ok {
			a.tainted[anyGlobal{g.env}] = true
		}
	}
	if f.does&mutates != 0 {
		for _, t := range f.tables {
			a.tainted[t] = true
		}
	}
	if f.does&(adds|erases) != 0 {
		for _, g := range f.aggregations {
			a.tainted[g] = true
		}
	}
}

// readsTaint reports whether code that has this footprint and does these actions may read something tainted.
func (a *analysis) readsTaint(f *footprint, does actions) bool {
	if a.allTainted || f.opaque {
		return true
	}
	for _, v := range f.variables {
		if a.isTainted(v) {
			return true
		}
	}
	for _, t := range f.tables {
		if a.tainted[t] || a.tainted[anyGlobal{t}] {
			return true
		}
	}
	if slices.ContainsFunc(f.consulted, func(library *lua.LTable) bool { return a.tainted[library] }) {
		return true
	}
	isTainted := func(v lua.LValue) bool { return a.tainted[v] }
	return does&reads != 0 && (f.does&listsProbes != 0 || slices.ContainsFunc(f.readable, isTainted))
}

func (a *analysis) isTainted(v variable) bool {
	g, isGlobal := v.(global)
	return a.tainted[v] || isGlobal && a.tainted[g.env]
}
