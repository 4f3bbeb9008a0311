// Package flow finds the aggregations that depend on a handler's events, by reading code: a handler whose events were
// all lost has never run.
//
// footprint.go collects all that a function can reach and change. From those, [Script.Analyze] finds the variables and
// tables whose contents are in doubt. updates.go then follows the registers of one function, to tell the calls of add
// that depend on such state from those that do not, and to learn their keys. Where it cannot, the footprint decides.
package flow

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
	"probescript/lua/internal/vm"
)

// Script is what the analysis knows of a Lua state.
type Script struct {
	ledger   *compile.Ledger
	firstKey func(lua.LValue) (int, bool)
	isProbe  func(lua.LValue) bool
	// readers are the names of the built-in functions that may give back figures of what they are given.
	readers map[lua.LString]bool
	// libraries are the tables of built-in functions, and names are what those functions are called there.
	libraries map[*lua.LTable]bool
	names     map[lua.LValue]lua.LValue
	strings   lua.LValue // their metatable
}

// New returns a Script, before any has run in the machine. metatables are those of aggregations and probes. firstKey reports
// whether a value is an aggregation, and how many arguments its add takes before the keys.
func New(machine *vm.VM, metatables []*lua.LTable, firstKey func(lua.LValue) (int, bool), isProbe func(lua.LValue) bool) *Script {
	s := &Script{
		ledger: machine.Ledger, firstKey: firstKey, isProbe: isProbe, strings: machine.L.GetMetatable(lua.LString("")),
		libraries: map[*lua.LTable]bool{}, names: map[lua.LValue]lua.LValue{}, readers: map[lua.LString]bool{},
	}
	for _, name := range blindLibraries {
		s.learn(machine.L.GetGlobal(name).(*lua.LTable), true)
	}
	for _, library := range append(metatables, machine.L.G.Global, s.strings.(*lua.LTable)) {
		s.learn(library, false)
	}
	delete(s.libraries, machine.L.G.Global)
	return s
}

func (s *Script) learn(library *lua.LTable, isBlind bool) {
	s.libraries[library] = true
	for name, member := range vm.Pairs(library) {
		switch member := member.(type) {
		case *lua.LFunction:
			s.names[member] = name
			if name, ok := name.(lua.LString); ok && !isBlind && deedsOf[name] == 0 && !slices.Contains(blind, string(name)) {
				s.readers[name] = true
			}
		case *lua.LTable:
			if !s.libraries[member] && name != lua.LString("arg") {
				s.learn(member, isBlind)
			}
		}
	}
}

// Update is a way in which a function may change an aggregation.
type Update struct {
	// To is the aggregation, or nil for any.
	To lua.LValue
	// Key is what is known of the keys.
	Key Key
	// Amount has the terms of which the added value is one. If there are none, it may be anything.
	Amount [2]Term
	// Tainted says that it depends on state that is in doubt, so that missing events can make it wrong.
	Tainted bool
}

// Key says that the part At of a key is one of the terms in Is. If there are none, nothing is known.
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
	// Updates are the handler's own, and those of any function that it steers.
	Updates []Update
	// Stateful says that the handler leaves something behind for later calls.
	Stateful bool
}

// analysis is one call of Analyze.
type analysis struct {
	*Script
	footprints map[lua.LValue]*footprint
	budget     int
	// doubtful has the variables, tables, aggregations and probes that may hold something else than they should.
	doubtful    map[any]bool
	allDoubtful bool
}

// budget bounds the values and instructions that one analysis looks at. Past it, anything may depend on anything.
const budget = 1 << 22

// maxGroups bounds the handlers whose effects are followed one by one. More of them share theirs.
const maxGroups = 16

// Probe is a probe as the script holds it, and its handler or nil.
type Probe struct {
	Value   lua.LValue
	Handler *lua.LFunction
}

// Analyze returns the effect of each probe that missed events, given all the functions that the host calls.
func (s *Script) Analyze(short []Probe, all []*lua.LFunction) (effects []Effect) {
	a := &analysis{Script: s, footprints: map[lua.LValue]*footprint{}, budget: budget}
	for group := range slices.Chunk(short, 1+len(short)/maxGroups) {
		a.doubtful, a.allDoubtful = map[any]bool{}, false
		for _, p := range group {
			if a.doubtful[p.Value] = true; p.Handler != nil {
				a.spoil(a.footprint(p.Handler))
			}
		}
		steered := a.steeredUpdates(all)
		for _, p := range group {
			if p.Handler == nil {
				effects = append(effects, Effect{Updates: steered})
				continue
			}
			f := a.footprint(p.Handler)
			updates := append(a.updates(p.Handler), steered...)
			if f.does&erases != 0 {
				updates = append(updates, f.anyUpdates(true)...)
			}
			effects = append(effects, Effect{updates, f.opaque || len(f.assigns) > 0 || f.does&mutates != 0 && len(f.tables) > 0})
		}
	}
	return effects
}

// steeredUpdates spreads the doubt through the functions, and returns their updates that depend on it.
func (a *analysis) steeredUpdates(all []*lua.LFunction) (steered []Update) {
	var misled []*lua.LFunction
	sound := slices.Clone(all)
	for before := -1; before < len(misled); {
		before = len(misled)
		sound = slices.DeleteFunc(sound, func(fn *lua.LFunction) bool {
			f := a.footprint(fn)
			if !a.misleads(f, f.does) {
				return false
			}
			a.spoil(f)
			misled = append(misled, fn)
			return true
		})
	}
	known := map[Update]bool{}
	for _, fn := range misled {
		for _, u := range a.updates(fn) {
			if u.Tainted && !known[u] {
				known[u], steered = true, append(steered, u)
			}
		}
	}
	return steered
}

// spoil puts in doubt all that some code can change.
func (a *analysis) spoil(f *footprint) {
	a.allDoubtful = a.allDoubtful || f.opaque
	for _, v := range f.assigns {
		a.doubtful[v] = true
		if g, ok := v.(global); ok {
			a.doubtful[anyGlobal{g.env}] = true
		}
	}
	if f.does&mutates != 0 {
		for _, t := range f.tables {
			a.doubtful[t] = true
		}
	}
	if f.does&(adds|erases) != 0 {
		for _, g := range f.aggregations {
			a.doubtful[g] = true
		}
	}
}

// misleads reports whether a footprint has something that is in doubt, for code that does these things.
func (a *analysis) misleads(f *footprint, does deeds) bool {
	if a.allDoubtful || f.opaque {
		return true
	}
	for _, v := range f.variables {
		if a.isDoubtful(v) {
			return true
		}
	}
	for _, t := range f.tables {
		if a.doubtful[t] || a.doubtful[anyGlobal{t}] {
			return true
		}
	}
	if slices.ContainsFunc(f.consulted, func(library *lua.LTable) bool { return a.doubtful[library] }) {
		return true
	}
	isDoubtful := func(v lua.LValue) bool { return a.doubtful[v] }
	return does&reads != 0 && (f.does&surveys != 0 || slices.ContainsFunc(f.legible, isDoubtful))
}

func (a *analysis) isDoubtful(v variable) bool {
	g, isGlobal := v.(global)
	return a.doubtful[v] || isGlobal && a.doubtful[g.env]
}
