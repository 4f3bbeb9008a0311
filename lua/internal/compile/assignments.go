package compile

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// maxTracked limits the functions and names that are tracked, for a script that loads code without end.
const maxTracked = 1 << 16

// Assignments records what all the chunks compiled with it may assign, and so knows which variables keep their present
// value. A later chunk may change an answer from true to false.
type Assignments struct {
	env      *lua.LTable
	upvalues map[*lua.FunctionProto][]*History
	cells    map[*lua.Upvalue]*History
	globals  map[string]*History
	// globalUses has the uses of the globals, where globals has their assignments.
	globalUses map[string]*History
	// escaped are the libraries whose table some code gets a reference to, and so could change.
	escaped map[string]bool
	// anyGlobal and anyVariable say that some code could assign those without naming them, and anyMethod that it could
	// change the metatable of a userdata.
	anyGlobal, anyVariable, anyMethod bool
	// anyHandler says that some code names on_event, or could load code that does.
	anyHandler bool
	// anyLoader says that some code could load more.
	anyLoader bool
}

// History is how a variable is assigned, apart from a local's declaration.
type History struct {
	// byOwner says that a local's own function assigns it, which ends when the local goes out of scope.
	byOwner bool
	// once says that one statement, which runs no more than once, gives a global or a cell its first value.
	once bool
	// anytime says that it may be assigned at any other time.
	anytime bool
	// constructed says that its first value is a new table, and passed that some code reads it other than to index it.
	constructed, passed bool
}

// The names through which code can reach variables that it does not name.
var (
	toGlobals = []lua.LValue{
		lua.LString("_G"), lua.LString("getfenv"), lua.LString("setfenv"), lua.LString("module"), lua.LString("loaded"), lua.LString("seeall"),
	}
	toVariables = []lua.LValue{lua.LString("setupvalue"), lua.LString("setlocal"), lua.LString("getlocal")}
	loaders     = []string{"load", "loadstring", "loadfile", "dofile", "require"}
)

// NewAssignments returns an empty record for the functions whose globals are env.
func NewAssignments(env *lua.LTable) *Assignments {
	return &Assignments{
		env: env, upvalues: map[*lua.FunctionProto][]*History{}, cells: map[*lua.Upvalue]*History{},
		globals: map[string]*History{}, globalUses: map[string]*History{}, escaped: map[string]bool{},
	}
}

// FixedUpvalue reports whether an upvalue of fn keeps its value.
func (as *Assignments) FixedUpvalue(fn *lua.LFunction, index int) bool {
	all := as.upvalues[fn.Proto]
	return !as.anyVariable && index < len(all) && !all[index].anytime && (!all[index].byOwner || fn.Upvalues[index].IsClosed())
}

// FixedGlobal reports whether a global, as fn sees it, keeps its value.
func (as *Assignments) FixedGlobal(fn *lua.LFunction, name string) bool {
	h := as.globals[name]
	switch {
	case as.anyGlobal || as.anyVariable || fn.Env != as.env || as.env.Metatable != lua.LNil:
		return false
	case h == nil:
		return true
	}
	return !h.anytime && as.env.RawGetString(name) != lua.LNil
}

// FixedLibrary reports whether the members of the standard library with this global name keep their values.
func (as *Assignments) FixedLibrary(name string) bool {
	return !as.escaped[name] && !as.anyGlobal && !as.anyVariable
}

// FixedMethods reports whether every userdata keeps its methods.
func (as *Assignments) FixedMethods() bool { return !as.anyMethod && !as.anyGlobal && !as.anyVariable }

// OnlyIndexes reports whether a function does nothing with its first argument but read fields of it.
func (as *Assignments) OnlyIndexes(fn *lua.LFunction) bool {
	if fn.IsG || as.anyVariable || fn.Proto.IsVarArg != 0 {
		return false
	}
	return fn.Proto.NumParameters == 0 || !slices.ContainsFunc(fn.Proto.Code, func(word uint32) bool {
		// A local is copied by OP_MOVE for any use but these.
		switch i := Instruction(word); i.Op() {
		case lua.OP_MOVE, lua.OP_SELF, lua.OP_UNM, lua.OP_LEN:
			return i.B() == 0
		case lua.OP_GETTABLE:
			return i.C() == 0
		case lua.OP_SETUPVAL, lua.OP_SETGLOBAL:
			return i.A() == 0
		case lua.OP_SETTABLE:
			return i.B() == 0 || i.C() == 0
		case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW, lua.OP_EQ, lua.OP_LT, lua.OP_LE:
			return i.B() == 0 || i.C() == 0
		}
		return false
	})
}

func (as *Assignments) ofCell(cell *lua.Upvalue) *History { return historyIn(as, as.cells, cell) }

func historyIn[K comparable](as *Assignments, all map[K]*History, key K) *History {
	h := all[key]
	if h == nil {
		h = new(History)
		if len(all) < maxTracked {
			all[key] = h
		} else {
			as.anyVariable = true
		}
	}
	return h
}

func (f *function) historyOf(v variable) *History {
	switch v.read {
	case lua.OP_MOVE:
		return f.locals[v.index].history
	case lua.OP_GETUPVAL:
		return f.upvalues[v.index].history
	}
	return historyIn(f.chunk.Assignments, f.chunk.Assignments.globals, f.proto.Constants[v.index].String())
}

func (f *function) noteAssignment(to variable) {
	h := f.historyOf(to)
	switch {
	case to.read == lua.OP_MOVE:
		h.byOwner = true
	case h.once || f.parent != nil || f.loop != nil || !f.chunk.Once,
		to.read == lua.OP_GETGLOBAL && f.chunk.Assignments.env.RawGet(f.proto.Constants[to.index]) != lua.LNil:
		h.anytime = true
	default:
		h.once = true
	}
}

// enter notes a function that has been compiled.
func (as *Assignments) enter(f *function) {
	if len(as.upvalues) < maxTracked {
		for _, u := range f.upvalues {
			as.upvalues[f.proto] = append(as.upvalues[f.proto], u.history)
		}
	}
	for _, constant := range f.proto.Constants {
		as.anyGlobal = as.anyGlobal || slices.Contains(toGlobals, constant)
		as.anyVariable = as.anyVariable || slices.Contains(toVariables, constant)
		as.anyMethod = as.anyMethod || constant == lua.LString("getmetatable")
		as.anyLoader = as.anyLoader || slices.Contains(loaders, constant.String())
		as.anyHandler = as.anyHandler || as.anyLoader || constant == lua.LString("on_event")
	}
}

// noteUse notes that an expression reads a variable, which may lead to others that no code names.
func (f *function) noteUse(v variable, e *ast.IdentExpr) {
	as := f.chunk.Assignments
	if v.read != lua.OP_GETGLOBAL {
		return
	}
	var member *ast.StringExpr
	if f.indexed != nil && f.indexed.Object == e {
		member, _ = f.indexed.Key.(*ast.StringExpr)
	}
	if member == nil {
		as.escape(e.Value)
	} else if e.Value == "debug" && member.Value == "setmetatable" {
		as.anyMethod = true
	}
	if !slices.Contains(loaders, e.Value) {
		return
	}
	// Code that a chunk's top level loads is compiled between two events. A function may load code when the kernel has
	// already run ahead with the old values.
	atOnce := f.parent == nil && f.called != nil && f.called.Func == e
	as.anyGlobal = as.anyGlobal || !atOnce
	if atOnce && e.Value == "require" && len(f.called.Args) > 0 {
		if name, ok := f.called.Args[0].(*ast.StringExpr); ok {
			as.escape(name.Value)
		} else {
			as.anyGlobal = true
		}
	}
}

// escape notes that code has a reference to a global, and not only to one of its members.
func (as *Assignments) escape(name string) {
	if as.env.RawGetString(name).Type() == lua.LTTable {
		as.escaped[name] = true
	}
	as.anyGlobal, as.anyVariable = as.anyGlobal || name == "package", as.anyVariable || name == "debug"
}
