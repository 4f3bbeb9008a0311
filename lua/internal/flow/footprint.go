package flow

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
	"probescript/lua/internal/vm"
)

// variable is a *lua.Upvalue or a global.
type variable any

type global struct {
	env  *lua.LTable
	name lua.LValue
}

// anyGlobal stands for all the variables of an environment, to code that holds it as a table.
type anyGlobal struct{ env *lua.LTable }

// deeds are what code may do, to judge by its instructions and by the names that it mentions.
type deeds uint8

const (
	adds    deeds = 1 << iota // to an aggregation
	reads                     // figures from one
	erases                    // keys of one
	mutates                   // a table
	escapes                   // to values that it does not name
)

var deedsOf = map[lua.LString]deeds{
	"add": adds, "get": reads, "rows": reads, "percentile": reads, "clear": erases, "delete": erases,
	"insert": mutates, "remove": mutates, "sort": mutates, "rawset": mutates, "setmetatable": mutates,
	"getfenv": escapes, "setfenv": escapes, "getupvalue": escapes, "setupvalue": escapes, "getlocal": escapes, "setlocal": escapes,
}

// loaders escape too. They are globals, so code that uses one is seen to, and a mere string "load" means nothing.
var loaders = map[lua.LString]bool{"load": true, "loadstring": true, "loadfile": true, "dofile": true, "require": true}

// footprint is all that can be reached from a value.
type footprint struct {
	variables, assigns []variable
	tables             []*lua.LTable // without the libraries
	aggregations       []lua.LValue
	does               deeds
	// addsElsewhere says that code other than the first function's own may call add.
	addsElsewhere bool
	// opaque says that there may be any more.
	opaque bool
}

// anyUpdates returns an update, with any key, for each aggregation.
func (f *footprint) anyUpdates(steered bool) []Update {
	if f.opaque {
		return []Update{{Steered: steered}}
	}
	updates := make([]Update, len(f.aggregations))
	for i, g := range f.aggregations {
		updates[i] = Update{To: g, Steered: steered}
	}
	return updates
}

// walk collects a footprint. It keeps its own stack, since tables nest to any depth.
type walk struct {
	*analysis
	*footprint
	root    lua.LValue
	seen    map[lua.LValue]bool
	pending []lua.LValue
}

func (a *analysis) footprint(root lua.LValue) *footprint {
	if f := a.footprints[root]; f != nil {
		return f
	}
	w := &walk{analysis: a, footprint: new(footprint), root: root, seen: map[lua.LValue]bool{root: true}, pending: []lua.LValue{root}}
	if root.Type() == lua.LTFunction {
		w.meet(a.strings)
	}
	for len(w.pending) > 0 && a.budget > 0 {
		next := w.pending[len(w.pending)-1]
		w.pending = w.pending[:len(w.pending)-1]
		w.visit(next)
	}
	w.opaque = a.budget <= 0 || w.does&escapes != 0
	a.footprints[root] = w.footprint
	return w.footprint
}

// meet notes a value that the code can get at.
func (w *walk) meet(v lua.LValue) {
	w.budget--
	switch {
	case v == nil:
	case v.Type() < lua.LTFunction:
		w.mention(v, false)
	case v == w.root: // it may be called with something else than an event
		w.addsElsewhere = true
	case !w.seen[v]:
		const cost = 8 // of an entry in seen
		w.seen[v], w.pending, w.budget = true, append(w.pending, v), w.budget-cost
	}
}

// mention notes a string that may be the name of a built-in function. own says that it is in the root's own code.
func (w *walk) mention(v lua.LValue, own bool) {
	name, _ := v.(lua.LString)
	does := deedsOf[name]
	w.does, w.addsElsewhere = w.does|does, w.addsElsewhere || does == adds && !own
}

func (w *walk) visit(v lua.LValue) {
	switch v := v.(type) {
	case *lua.LFunction:
		cells := make([]variable, len(v.Upvalues))
		for i, cell := range v.Upvalues {
			cells[i] = cell
			w.meet(cell.Value())
		}
		if v.IsG {
			name, _ := w.names[v].(lua.LString)
			if w.mention(name, false); loaders[name] {
				w.does |= escapes
			}
			return
		}
		w.variables = append(w.variables, cells...)
		w.meet(v.Env.Metatable)
		w.code(v, v.Proto, cells)
	case *lua.LTable:
		library := w.libraries[v]
		if !library {
			w.tables = append(w.tables, v)
		}
		w.meet(v.Metatable)
		for key, item := range vm.Pairs(v) {
			if key.Type() != lua.LTString {
				w.meet(key)
			}
			if !library || w.names[item] != key { // code that uses a library's function has its name
				w.meet(item)
			}
			if w.budget <= 0 {
				return
			}
		}
	case *lua.LUserData:
		if _, ok := w.firstKey(v); ok {
			w.aggregations = append(w.aggregations, v)
			w.meet(v.Metatable)
		}
	case *lua.LState:
		w.does |= escapes
	}
}

// code reads a function and those that it makes. cells has its upvalues, with nil for the locals of fn.
func (w *walk) code(fn *lua.LFunction, proto *lua.FunctionProto, cells []variable) {
	for _, constant := range proto.Constants {
		w.mention(constant, fn == w.root && proto == fn.Proto)
	}
	w.budget -= len(proto.Code)
	for pc, word := range proto.Code {
		switch i := compile.Instruction(word); i.Op() {
		case lua.OP_GETGLOBAL:
			name := proto.Constants[i.Bx()]
			w.variables = append(w.variables, global{fn.Env, name})
			w.meet(fn.Env.RawGet(name))
		case lua.OP_SETGLOBAL:
			w.assigns = append(w.assigns, global{fn.Env, proto.Constants[i.Bx()]})
		case lua.OP_SETUPVAL:
			if cell := cells[i.B()]; cell != nil {
				w.assigns = append(w.assigns, cell)
			}
		case lua.OP_SETTABLE:
			w.does |= mutates
		case lua.OP_CLOSURE:
			inner := proto.FunctionPrototypes[i.Bx()]
			shared := make([]variable, inner.NumUpvalues)
			for n := range shared {
				if from := compile.Instruction(proto.Code[pc+1+n]); from.Op() == lua.OP_GETUPVAL {
					shared[n] = cells[from.B()]
				}
			}
			w.code(fn, inner, shared)
		}
	}
}
