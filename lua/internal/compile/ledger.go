package compile

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// maxLedger bounds the functions and names that a Ledger keeps, for a script that loads code without end.
const maxLedger = 1 << 16

// Ledger knows, of all the chunks compiled with it, which variables keep the value that they have now. A later chunk
// may change an answer from true to false.
type Ledger struct {
	env      *lua.LTable
	upvalues map[*lua.FunctionProto][]*History
	cells    map[*lua.Upvalue]*History
	globals  map[string]*History
	// handled are the libraries that some code does more with than read a member.
	handled map[string]bool
	// anyGlobal and anyVariable say that some code could assign those without naming them, and anyMethod that it could
	// change the metatable of a userdata.
	anyGlobal, anyVariable, anyMethod bool
}

// History is how a variable is assigned, apart from a local's declaration.
type History struct {
	// byOwner says that a local's own function assigns it, which ends when the local goes out of scope.
	byOwner bool
	// once says that one statement, which runs no more than once, gives a global or a cell its first value.
	once bool
	// anytime is for all else.
	anytime bool
}

// The names through which code can reach variables that it does not name.
var (
	toGlobals = []lua.LValue{
		lua.LString("_G"), lua.LString("getfenv"), lua.LString("setfenv"), lua.LString("module"), lua.LString("loaded"), lua.LString("seeall"),
	}
	toVariables = []lua.LValue{lua.LString("setupvalue"), lua.LString("setlocal"), lua.LString("getlocal")}
	loaders     = []string{"load", "loadstring", "loadfile", "dofile", "require"}
)

// NewLedger returns a Ledger for the functions whose globals are env.
func NewLedger(env *lua.LTable) *Ledger {
	return &Ledger{
		env: env, upvalues: map[*lua.FunctionProto][]*History{}, cells: map[*lua.Upvalue]*History{},
		globals: map[string]*History{}, handled: map[string]bool{},
	}
}

// FixedUpvalue reports whether an upvalue of fn keeps its value.
func (l *Ledger) FixedUpvalue(fn *lua.LFunction, index int) bool {
	all := l.upvalues[fn.Proto]
	return !l.anyVariable && index < len(all) && !all[index].anytime && (!all[index].byOwner || fn.Upvalues[index].IsClosed())
}

// FixedGlobal reports whether a global, as fn sees it, keeps its value.
func (l *Ledger) FixedGlobal(fn *lua.LFunction, name string) bool {
	h := l.globals[name]
	switch {
	case l.anyGlobal || l.anyVariable || fn.Env != l.env || l.env.Metatable != lua.LNil:
		return false
	case h == nil:
		return true
	}
	return !h.anytime && l.env.RawGetString(name) != lua.LNil
}

// FixedLibrary reports whether the members of the standard library with this global name keep their values.
func (l *Ledger) FixedLibrary(name string) bool {
	return !l.handled[name] && !l.anyGlobal && !l.anyVariable
}

// FixedMethods reports whether every userdata keeps its methods.
func (l *Ledger) FixedMethods() bool { return !l.anyMethod && !l.anyGlobal && !l.anyVariable }

// OnlyIndexes reports whether a function does nothing with its first argument but read fields of it.
func (l *Ledger) OnlyIndexes(fn *lua.LFunction) bool {
	if fn.IsG || l.anyVariable || fn.Proto.IsVarArg != 0 {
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

func (l *Ledger) ofCell(cell *lua.Upvalue) *History { return historyIn(l, l.cells, cell) }

func historyIn[K comparable](l *Ledger, all map[K]*History, key K) *History {
	h := all[key]
	if h == nil {
		if h = new(History); len(all) < maxLedger {
			all[key] = h
		} else {
			l.anyVariable = true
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
	return historyIn(f.chunk.Ledger, f.chunk.Ledger.globals, f.proto.Constants[v.index].String())
}

func (f *function) noteAssignment(to variable) {
	h := f.historyOf(to)
	switch {
	case to.read == lua.OP_MOVE:
		h.byOwner = true
	case h.once || f.parent != nil || f.loop != nil || !f.chunk.Once,
		to.read == lua.OP_GETGLOBAL && f.chunk.Ledger.env.RawGet(f.proto.Constants[to.index]) != lua.LNil:
		h.anytime = true
	default:
		h.once = true
	}
}

// enter notes a function that has been compiled.
func (l *Ledger) enter(f *function) {
	if len(l.upvalues) < maxLedger {
		for _, u := range f.upvalues {
			l.upvalues[f.proto] = append(l.upvalues[f.proto], u.history)
		}
	}
	for _, constant := range f.proto.Constants {
		l.anyGlobal = l.anyGlobal || slices.Contains(toGlobals, constant)
		l.anyVariable = l.anyVariable || slices.Contains(toVariables, constant)
		l.anyMethod = l.anyMethod || constant == lua.LString("getmetatable")
	}
}

// noteUse notes that an expression reads a variable, which may lead to others that no code names.
func (f *function) noteUse(v variable, e *ast.IdentExpr) {
	l := f.chunk.Ledger
	if v.read != lua.OP_GETGLOBAL {
		return
	}
	var member *ast.StringExpr
	if f.indexed != nil && f.indexed.Object == e {
		member, _ = f.indexed.Key.(*ast.StringExpr)
	}
	if member == nil {
		l.handle(e.Value)
	} else if e.Value == "debug" && member.Value == "setmetatable" {
		l.anyMethod = true
	}
	if !slices.Contains(loaders, e.Value) {
		return
	}
	// What a chunk loads as it runs is compiled between two events. A function may do so after the kernel has gone ahead.
	atOnce := f.parent == nil && f.called != nil && f.called.Func == e
	l.anyGlobal = l.anyGlobal || !atOnce
	if atOnce && e.Value == "require" && len(f.called.Args) > 0 {
		if name, ok := f.called.Args[0].(*ast.StringExpr); ok {
			l.handle(name.Value)
		} else {
			l.anyGlobal = true
		}
	}
}

// handle notes that code has got hold of a global, and not only of one of its members.
func (l *Ledger) handle(name string) {
	if l.env.RawGetString(name).Type() == lua.LTTable {
		l.handled[name] = true
	}
	l.anyGlobal, l.anyVariable = l.anyGlobal || name == "package", l.anyVariable || name == "debug"
}
