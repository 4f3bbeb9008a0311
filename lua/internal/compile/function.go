package compile

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

const (
	maxRegisters = 250
	maxUpvalues  = 255
)

// function is a prototype under construction. Locals fill the registers from 0
// in the order of their declaration, and temporaries are a stack above them.
type function struct {
	chunk     *Chunk
	parent    *function
	proto     *lua.FunctionProto
	constants map[lua.LValue]int
	locals    []local
	upvalues  []upvalue
	free      int // the first register not in use
	depth     int // of blocks
	loop      *loop
	line      int // of the next instruction
	// indexed and called are the last reading of a field and the last call that were begun.
	indexed *ast.AttrGetExpr
	called  *ast.FuncCallExpr
	// lastObject is the table of the last index that was begun, to read or to assign.
	lastObject ast.Expr
}

type local struct {
	info     *lua.DbgLocalInfo
	captured bool
	history  *History
}

// upvalue is a variable of the parent function, or else a cell of Chunk.Locals.
type upvalue struct {
	name    string
	source  variable
	cell    *lua.Upvalue
	history *History
}

// variable is a register, an upvalue or a global, which the opcode that reads it tells apart.
type variable struct{ read, index int }

type loop struct {
	firstLocal int
	breaks     []int
}

func newFunction(chunk *Chunk, parent *function) *function {
	return &function{
		chunk:     chunk,
		parent:    parent,
		proto:     &lua.FunctionProto{SourceName: chunk.Name, NumUsedRegisters: 1},
		constants: map[lua.LValue]int{},
		line:      1,
	}
}

func (f *function) fail(format string, args ...any) {
	panic(&Error{Name: f.chunk.Name, Line: f.line, Message: fmt.Sprintf(format, args...)})
}

func (f *function) body(e *ast.FunctionExpr) {
	f.proto.LineDefined, f.proto.LastLineDefined = e.Line(), e.LastLine()
	f.reserve(len(e.ParList.Names))
	f.declare(e.ParList.Names...)
	f.proto.NumParameters = uint8(f.free)
	if e.ParList.HasVargs {
		f.proto.IsVarArg = lua.VarArgIsVarArg
	}
	f.statements(e.Stmts)
	f.line = max(f.line, e.LastLine())
	f.emit(lua.OP_RETURN, 0, 1, 0)
	f.forget(0)
	f.proto.NumUpvalues = uint8(len(f.upvalues))
	f.chunk.Assignments.enter(f)
}

func (f *function) here() int { return len(f.proto.Code) }

// emit adds an instruction and returns its place. With c = 0, b may be a Bx.
func (f *function) emit(op, a, b, c int) int {
	f.proto.Code = append(f.proto.Code, uint32(op)<<26|uint32(a<<18|c<<9|b))
	f.proto.DbgSourcePositions = append(f.proto.DbgSourcePositions, f.line)
	return f.here() - 1
}

func (f *function) jump() int { return f.emit(lua.OP_JMP, 0, 0, 0) }

// patchJumps points the jumps at target.
func (f *function) patchJumps(target int, jumps ...int) {
	for _, pc := range jumps {
		biased := target - pc - 1 + jumpBias
		if biased < 0 || biased > maxBx {
			f.fail("control structure too long; move part of it into a function")
		}
		f.proto.Code[pc] |= uint32(biased)
	}
}

// reserve takes n registers and returns the first.
func (f *function) reserve(n int) int {
	f.free += n
	if f.free > maxRegisters {
		f.fail("function needs more than %d locals and temporaries; keep some in a table", maxRegisters)
	}
	f.proto.NumUsedRegisters = max(f.proto.NumUsedRegisters, uint8(f.free+1))
	return f.free - n
}

func (f *function) constant(value lua.LValue) int {
	index, ok := f.constants[value]
	if !ok {
		index = len(f.proto.Constants)
		if index > maxBx {
			f.fail("function has more than %d constants; split it", maxBx)
		}
		f.constants[value] = index
		f.proto.Constants = append(f.proto.Constants, value)
	}
	return index
}

// declare names the reserved registers that follow the locals.
func (f *function) declare(names ...string) {
	for _, name := range names {
		info := &lua.DbgLocalInfo{Name: name, StartPc: f.here()}
		f.proto.DbgLocals = append(f.proto.DbgLocals, info)
		f.chunk.declared[name]++
		f.locals = append(f.locals, local{info: info, history: new(History)})
	}
}

// closeFrom gives closures their own copies of the locals from first up.
func (f *function) closeFrom(first int) {
	if slices.ContainsFunc(f.locals[first:], func(l local) bool { return l.captured }) {
		f.emit(lua.OP_CLOSE, first, 0, 0)
	}
}

// forget ends the scope of the locals from first up.
func (f *function) forget(first int) {
	for _, l := range f.locals[first:] {
		l.info.EndPc = f.here()
		f.chunk.declared[l.info.Name]--
	}
	f.locals, f.free = f.locals[:first], first
}

// find returns the local or upvalue that a name means here (manual §2.6).
func (f *function) find(name string) (variable, bool) {
	for register, l := range slices.Backward(f.locals) {
		if l.info.Name == name {
			return variable{lua.OP_MOVE, register}, true
		}
	}
	for index, u := range slices.Backward(f.upvalues) {
		if u.name == name {
			return variable{lua.OP_GETUPVAL, index}, true
		}
	}
	if f.parent == nil {
		if cell := f.chunk.Locals[name]; cell != nil {
			return f.addUpvalue(upvalue{name: name, cell: cell, history: f.chunk.Assignments.ofCell(cell)}), true
		}
		return variable{}, false
	}
	source, ok := f.parent.find(name)
	if !ok {
		return variable{}, false
	}
	if source.read == lua.OP_MOVE {
		f.parent.locals[source.index].captured = true
	}
	return f.addUpvalue(upvalue{name: name, source: source, history: f.parent.historyOf(source)}), true
}

func (f *function) resolve(name string) variable {
	if f.chunk.declared[name] > 0 || f.chunk.Locals != nil { // this spares a global the search of every scope
		if v, ok := f.find(name); ok {
			return v
		}
	}
	return variable{lua.OP_GETGLOBAL, f.constant(lua.LString(name))}
}

func (f *function) addUpvalue(u upvalue) variable {
	if len(f.upvalues) == maxUpvalues {
		f.fail("function uses more than %d outer locals; keep some in a table", maxUpvalues)
	}
	f.upvalues = append(f.upvalues, u)
	f.proto.DbgUpvalues = append(f.proto.DbgUpvalues, u.name)
	return variable{lua.OP_GETUPVAL, len(f.upvalues) - 1}
}

// store copies a register to a variable.
func (f *function) store(to variable, register int) {
	f.noteAssignment(to)
	switch to.read {
	case lua.OP_MOVE:
		f.emit(lua.OP_MOVE, to.index, register, 0)
	case lua.OP_GETUPVAL:
		f.emit(lua.OP_SETUPVAL, register, to.index, 0)
	default:
		f.emit(lua.OP_SETGLOBAL, register, to.index, 0)
	}
}
