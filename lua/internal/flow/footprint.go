package flow

import (
	"slices"
	"strings"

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

// actions are what code may do, to judge by its instructions and by the names that it mentions.
type actions uint8

const (
	adds           actions = 1 << iota // adds to an aggregation
	reads                              // reads figures from an aggregation or a probe
	erases                             // deletes keys of an aggregation
	mutates                            // changes a table
	listsProbes                        // gets hold of all the probes
	getsMetatables                     // gets hold of the metatables of strings and aggregations
	escapes                            // may reach values that it does not name
)

// actionsOf has the built-in functions that do more than read their arguments. Any other is assumed only to read them.
var actionsOf = map[lua.LString]actions{
	"add": adds, "clear": erases, "delete": erases, "probes": listsProbes, "getmetatable": getsMetatables,
	"insert": mutates, "remove": mutates, "sort": mutates, "rawset": mutates, "setmetatable": mutates,
	"getfenv": escapes, "setfenv": escapes, "getupvalue": escapes, "setupvalue": escapes, "getlocal": escapes, "setlocal": escapes,
}

// nonReaders are the built-in functions that return no figure of an aggregation or a probe. Nor do the functions of
// nonReaderLibraries.
var (
	nonReaders = strings.Fields(`assert error ipairs next pairs pcall print printf rawequal rawget select tonumber type unpack xpcall
		byte char find gmatch gsub len lower match rep reverse sub upper concat getn maxn clock date time
		after every exit on_exit detach include report count sum hist`)
	nonReaderLibraries = []string{"math", "bit"}
)

// loaders are the functions that load code, which also escapes the analysis. They are globals, so their use shows in the
// bytecode, and a mere string "load" means nothing.
var loaders = map[lua.LString]bool{"load": true, "loadstring": true, "loadfile": true, "dofile": true, "require": true}

// footprint is all that can be reached from a value.
type footprint struct {
	variables, assigns []variable
	// tables are those that the code can get a reference to. consulted are the libraries of which it only reads built-in
	// members.
	tables, consulted []*lua.LTable
	aggregations      []lua.LValue
	// readable are the probes, and the aggregations that the code may read as well as update.
	readable []lua.LValue
	does     actions
	// addsElsewhere says that code other than the first function's own may call add.
	addsElsewhere bool
	// opaque says that the analysis gave up, so the code may reach anything.
	opaque bool
}

// anyUpdates returns an update, with any key, for each aggregation.
func (f *footprint) anyUpdates(tainted bool) []Update {
	if f.opaque {
		return []Update{{Tainted: tainted}}
	}
	updates := make([]Update, len(f.aggregations))
	for i, g := range f.aggregations {
		updates[i] = Update{To: g, Tainted: tainted}
	}
	return updates
}

// walk collects a footprint. It keeps its own stack, since tables nest to any depth.
type walk struct {
	*analysis
	*footprint
	root    lua.LValue
	seen    map[lua.LValue]bool
	reached map[lua.LValue]bool // the aggregations
	pending []lua.LValue
}

func (a *analysis) footprint(root lua.LValue) *footprint {
	if f := a.footprints[root]; f != nil {
		return f
	}
	w := &walk{analysis: a, footprint: new(footprint), root: root, seen: map[lua.LValue]bool{root: true}, pending: []lua.LValue{root}}
	w.reached = map[lua.LValue]bool{}
	if root.Type() == lua.LTFunction {
		w.consult(a.strings)
	}
	for len(w.pending) > 0 && a.budget > 0 {
		next := w.pending[len(w.pending)-1]
		w.pending = w.pending[:len(w.pending)-1]
		w.visit(next)
	}
	if w.does&getsMetatables != 0 {
		w.tables = append(w.tables, w.consulted...)
	}
	w.opaque = a.budget <= 0 || w.does&escapes != 0
	a.footprints[root] = w.footprint
	return w.footprint
}

// meet queues a value that the code can reach.
func (w *walk) meet(v lua.LValue) {
	w.budget--
	switch {
	case v == nil:
	case v.Type() < lua.LTFunction:
		w.mention(v, false)
	case v == w.root: // it may be called with an argument that is not an event
		w.addsElsewhere = true
	case !w.seen[v]:
		const cost = 8 // of an entry in seen
		w.seen[v], w.pending, w.budget = true, append(w.pending, v), w.budget-cost
	}
}

// consult is meet for a value that the code only looks into. If that is a library, the code cannot change it.
func (w *walk) consult(v lua.LValue) {
	library, _ := v.(*lua.LTable)
	if !w.libraries[library] {
		w.meet(v)
	} else if !slices.Contains(w.consulted, library) {
		w.consulted = append(w.consulted, library)
		w.members(library, w.consult)
	}
}

// members calls meet for each value that a table refers to.
func (w *walk) members(table *lua.LTable, meet func(lua.LValue)) {
	library := w.libraries[table]
	w.meet(table.Metatable)
	for key, item := range vm.Pairs(table) {
		if key.Type() != lua.LTString {
			w.meet(key)
		}
		if !library || w.names[item] != key { // code that uses a library's function has its name
			meet(item)
		}
		if w.budget <= 0 {
			return
		}
	}
}

// takesMember reports whether the instruction after pc replaces a table with a member of it that is no table.
func takesMember(proto *lua.FunctionProto, pc int, v lua.LValue) bool {
	table, isTable := v.(*lua.LTable)
	if !isTable || pc+1 == len(proto.Code) {
		return false
	}
	r, next := compile.Instruction(proto.Code[pc]).A(), compile.Instruction(proto.Code[pc+1])
	return next.Op() == lua.OP_GETTABLE && next.B() == r && next.C() >= compile.ConstantBit &&
		next.A() == r && vm.RawGet(table, proto.Constants[next.C()-compile.ConstantBit]).Type() != lua.LTTable
}

// reach notes an aggregation that the code can update, and reports whether the value is one.
func (w *walk) reach(v lua.LValue) bool {
	_, ok := w.firstKey(v)
	if ok && !w.reached[v] {
		w.reached[v], w.aggregations = true, append(w.aggregations, v)
		w.consult(v.(*lua.LUserData).Metatable)
	}
	return ok
}

// onlyUpdates reports whether the instruction after pc takes a built-in method that updates v, as the one use of it.
func (w *walk) onlyUpdates(proto *lua.FunctionProto, pc int, v lua.LValue) bool {
	if _, ok := w.firstKey(v); !ok || pc+1 == len(proto.Code) {
		return false
	}
	r, next := compile.Instruction(proto.Code[pc]).A(), compile.Instruction(proto.Code[pc+1])
	if next.Op() != lua.OP_SELF || next.A() != r || next.B() != r || next.C() < compile.ConstantBit {
		return false
	}
	method := v.(*lua.LUserData).Metatable
	for _, key := range []lua.LValue{lua.LString("__index"), proto.Constants[next.C()-compile.ConstantBit]} {
		table, ok := method.(*lua.LTable)
		if !ok {
			return false
		}
		method = vm.RawGet(table, key)
	}
	name, _ := w.names[method].(lua.LString)
	return actionsOf[name]&(adds|erases) != 0
}

// mention notes a string that may be the name of a built-in function. own says that it is in the root's own code.
func (w *walk) mention(v lua.LValue, own bool) {
	name, _ := v.(lua.LString)
	does := actionsOf[name]
	if w.readers[name] {
		does |= reads
	}
	w.does, w.addsElsewhere = w.does|does, w.addsElsewhere || does == adds && !own
}

func (w *walk) visit(v lua.LValue) {
	switch v := v.(type) {
	case *lua.LFunction:
		cells := make([]variable, len(v.Upvalues))
		for i, cell := range v.Upvalues {
			cells[i] = cell
			if v.IsG || !w.reach(cell.Value()) {
				w.meet(cell.Value())
			}
		}
		if v.IsG {
			name, named := w.names[v].(lua.LString)
			w.mention(name, false)
			if loaders[name] {
				w.does |= escapes
			} else if !named {
				w.does |= reads
			}
			return
		}
		w.variables = append(w.variables, cells...)
		w.meet(v.Env.Metatable)
		w.code(v, v.Proto, cells)
	case *lua.LTable:
		w.tables = append(w.tables, v)
		w.members(v, w.meet)
	case *lua.LUserData:
		if w.reach(v) || w.isProbe(v) {
			w.readable = append(w.readable, v)
			w.consult(v.Metatable)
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
	captured := -1 // the last of the words after an OP_CLOSURE that name its upvalues
	for pc, word := range proto.Code {
		switch i := compile.Instruction(word); i.Op() {
		case lua.OP_GETGLOBAL:
			name := proto.Constants[i.Bx()]
			w.variables = append(w.variables, global{fn.Env, name})
			if v := fn.Env.RawGet(name); takesMember(proto, pc, v) {
				w.consult(v)
			} else if !w.onlyUpdates(proto, pc, v) || !w.reach(v) {
				w.meet(v)
			}
		case lua.OP_GETUPVAL:
			if cell, ok := cells[i.B()].(*lua.Upvalue); ok && pc > captured && !w.onlyUpdates(proto, pc, cell.Value()) {
				w.meet(cell.Value())
			}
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
			captured = pc + len(shared)
			w.code(fn, inner, shared)
		}
	}
}
