package offload

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/lua/internal/compile"
	"probescript/lua/internal/vm"
)

// Reach is what a handler could do that depends on how many of the other probes' events came before its own.
type Reach struct {
	// Reads are the aggregations with which it could do more than add. ReadsAll says that it could do so with any.
	Reads    []*agg.Map
	ReadsAll bool
	// Stops says that it could end the trace or detach a probe, and Replaces that it could give one another handler.
	Stops, Replaces bool
	// Adds says that it could add to an aggregation.
	Adds bool

	// tables are those that it could use. With ReadsAll it could use any.
	tables []*lua.LTable
}

// maxReached limits the functions and the items of tables that are followed.
const maxReached = 20000

type search struct {
	*Compiler
	Reach
	seen map[lua.LValue]bool
	left int
}

// Survey returns a function that follows all the values that a handler can reach now, except those that an earlier call
// has followed. No Lua may run between its calls.
func (c *Compiler) Survey() func(handler *lua.LFunction) Reach {
	s := &search{Compiler: c, seen: map[lua.LValue]bool{}}
	return func(handler *lua.LFunction) Reach {
		s.Reach, s.left = Reach{}, maxReached
		s.value(handler)
		s.value(c.strings)
		if s.left < 0 { // some were followed only in part
			clear(s.seen)
		}
		return s.Reach
	}
}

func (s *search) value(v lua.LValue) {
	s.left--
	if s.left < 0 {
		s.ReadsAll = true
		return
	}
	if v.Type() == lua.LTString { // it may be the name of a method
		s.name(v)
	}
	if v.Type() < lua.LTFunction || s.seen[v] {
		return
	}
	s.seen[v] = true
	switch v := v.(type) {
	case *lua.LFunction:
		if v.IsG {
			for _, cell := range v.Upvalues {
				s.value(cell.Value())
			}
			return
		}
		s.value(v.Env.Metatable)
		s.code(v, v.Proto)
		read := otherUses(v.Proto, lua.OP_GETUPVAL)
		for i, cell := range v.Upvalues {
			s.name(lua.LString(s.Builtin(cell.Value())))
			if s.Aggregation(cell.Value()) == nil || read[i] {
				s.value(cell.Value())
			}
		}
	case *lua.LTable:
		s.tables = append(s.tables, v)
		s.value(v.Metatable)
		for key, item := range vm.Pairs(v) {
			if key.Type() != lua.LTString {
				s.value(key)
			}
			if s.left < 0 {
				return
			}
			if name := lua.LString(s.Builtin(item)); key != name { // under its own name, a use of it shows in the bytecode
				s.name(name)
			}
			s.value(item)
		}
	case *lua.LState:
		s.ReadsAll, s.Replaces = true, true
	case *lua.LUserData:
		if m := s.Aggregation(v); m != nil {
			s.Reads = append(s.Reads, m)
		}
		s.value(v.Metatable)
	}
}

// code follows the names and the globals in a function, and in those that it makes.
func (s *search) code(fn *lua.LFunction, proto *lua.FunctionProto) {
	for _, constant := range proto.Constants {
		s.name(constant)
	}
	read := otherUses(proto, lua.OP_GETGLOBAL)
	for _, word := range proto.Code {
		if i := compile.Instruction(word); i.Op() == lua.OP_GETGLOBAL {
			v := fn.Env.RawGet(proto.Constants[i.Bx()])
			s.name(lua.LString(s.Builtin(v)))
			if s.Aggregation(v) == nil || read[i.Bx()] {
				s.value(v)
			}
		}
	}
	for _, inner := range proto.FunctionPrototypes {
		s.code(fn, inner)
	}
}

func (s *search) name(name lua.LValue) {
	is := func(names ...lua.LString) bool {
		return slices.ContainsFunc(names, func(n lua.LString) bool { return name == n })
	}
	s.Stops = s.Stops || is("exit", "detach")
	s.Adds = s.Adds || is("add")
	s.Replaces = s.Replaces || is("on_event")
	s.ReadsAll = s.ReadsAll || is("load", "loadstring", "loadfile", "dofile", "require", "getfenv", "getupvalue")
}

// otherUses returns the indexes of the variables that an instruction of one kind reads, other than to call add on them.
func otherUses(proto *lua.FunctionProto, op int) map[int]bool {
	used := map[int]bool{}
	for pc, word := range proto.Code {
		i := compile.Instruction(word)
		if i.Op() != op {
			continue
		}
		next := compile.Instruction(proto.Code[pc+1])
		if next.Op() != lua.OP_SELF || next.B() != i.A() || next.C() < compile.ConstantBit ||
			proto.Constants[next.C()-compile.ConstantBit] != lua.LString("add") {
			used[i.Bx()] = true
		}
	}
	return used
}
