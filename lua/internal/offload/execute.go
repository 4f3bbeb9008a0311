package offload

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
)

// symbol is what a register holds: a known, an event, a field, a number, a quotient, a text, an enum, an adder,
// a formatted, an allFormatted, a stored, a compound or a newTable.
type symbol any

type (
	// known is a value that is the same for every hit on the path.
	known struct{ lua.LValue }
	// event is the handler's argument.
	event struct{}
)

var none = known{lua.LNil}

// frame is a call of a Lua function.
type frame struct {
	fn        *lua.LFunction
	pc, depth int
	registers []symbol
	// top is the register after the last result of a call that returned a variable number of them.
	top int
}

// maxDepth limits the nesting of the functions that a handler calls, which are inlined.
const maxDepth = 8

// maxExecuted limits the instructions on one path through a handler.
const maxExecuted = 1 << 13

// call runs a function to its return.
func (p *path) call(fn *lua.LFunction, args []symbol) []symbol {
	caller := p.frame
	f := &frame{fn: fn, registers: slices.Repeat([]symbol{none}, int(fn.Proto.NumUsedRegisters)+1)}
	if caller != nil {
		f.depth = caller.depth + 1
		if f.depth > maxDepth {
			p.refuse("its calls nest too deep")
		}
	}
	copy(f.registers[:fn.Proto.NumParameters], args)
	p.frame = f
	for {
		i := compile.Instruction(fn.Proto.Code[f.pc])
		f.pc++
		if i.Op() == lua.OP_RETURN {
			p.frame = caller
			return f.list(i.A(), i.B()-1)
		}
		p.execute(f, i)
	}
}

// list returns count registers, or with lua.MultRet those up to the top.
func (f *frame) list(first, count int) []symbol {
	if count == lua.MultRet {
		count = f.top - first
	}
	return slices.Clone(f.registers[first : first+count])
}

func (f *frame) operand(n int) symbol {
	if n >= compile.ConstantBit {
		return known{f.fn.Proto.Constants[n-compile.ConstantBit]}
	}
	return f.registers[n]
}

func (f *frame) skipUnless(got bool, want int) {
	if got != (want != 0) {
		f.pc++
	}
}

// refused says why the other instructions cannot run at a hit.
var refused = map[int]string{
	lua.OP_SETUPVAL: "it assigns a variable outside the handler", lua.OP_SETGLOBAL: "it assigns a global",
	lua.OP_SETLIST: "it makes a table", lua.OP_CONCAT: "it joins strings",
	lua.OP_CLOSURE: "it makes a function", lua.OP_VARARG: "it uses ...",
}

func (p *path) execute(f *frame, i compile.Instruction) {
	p.executed++
	if p.executed > maxExecuted {
		p.refuse("the handler is too long")
	}
	r, a := f.registers, i.A()
	switch op := i.Op(); op {
	case lua.OP_MOVE:
		r[a] = r[i.B()]
	case lua.OP_LOADK:
		r[a] = known{f.fn.Proto.Constants[i.Bx()]}
	case lua.OP_LOADBOOL:
		r[a] = known{lua.LBool(i.B() != 0)}
		f.pc += i.C()
	case lua.OP_LOADNIL:
		for n := a; n <= i.B(); n++ {
			r[n] = none
		}
	case lua.OP_GETUPVAL:
		name := f.fn.Proto.DbgUpvalues[i.B()]
		v := p.assume(variable{f.fn, name}, func() (lua.LValue, bool) {
			return f.fn.Upvalues[i.B()].Value(), p.Assignments.FixedUpvalue(f.fn, i.B())
		})
		r[a] = p.noteTable(v, named{name, p.Assignments.OnlyIndexedUpvalue(f.fn, i.B())})
	case lua.OP_GETGLOBAL:
		name := f.fn.Proto.Constants[i.Bx()].String()
		v := p.assume(variable{f.fn, "the global " + name}, func() (lua.LValue, bool) {
			return f.fn.Env.RawGetString(name), p.Assignments.FixedGlobal(f.fn, name)
		})
		r[a] = p.noteTable(v, named{name, p.Assignments.OnlyIndexedGlobal(name)})
	case lua.OP_NEWTABLE:
		r[a] = new(newTable)
	case lua.OP_SETTABLE:
		p.setItem(r[a], f.operand(i.B()), f.operand(i.C()))
	case lua.OP_GETTABLE:
		r[a] = p.index(r[i.B()], f.operand(i.C()))
	case lua.OP_SELF:
		r[a], r[a+1] = p.index(r[i.B()], f.operand(i.C())), r[i.B()]
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW:
		r[a] = p.arithmetic(op, f.operand(i.B()), f.operand(i.C()))
	case lua.OP_UNM:
		r[a] = p.arithmetic(op, f.operand(i.B()), f.operand(i.B()))
	case lua.OP_NOT:
		r[a] = known{lua.LBool(!p.isTrue(r[i.B()]))}
	case lua.OP_LEN:
		r[a] = p.length(r[i.B()])
	case lua.OP_TEST:
		f.skipUnless(p.isTrue(r[a]), i.C())
	case lua.OP_EQ:
		f.skipUnless(p.equal(f.operand(i.B()), f.operand(i.C())), a)
	case lua.OP_LT, lua.OP_LE:
		f.skipUnless(p.less(op == lua.OP_LE, f.operand(i.B()), f.operand(i.C())), a)
	case lua.OP_CALL, lua.OP_TAILCALL:
		results := p.apply(r[a], f.list(a+1, i.B()-1))
		if wanted := i.C() - 1; wanted != lua.MultRet {
			results = append(results, slices.Repeat([]symbol{none}, wanted)...)[:wanted]
		}
		f.top = a + len(results)
		f.registers = append(r, make([]symbol, max(0, f.top-len(r)))...)
		copy(f.registers[a:], results)
	case lua.OP_JMP:
		if i.Jump() < 0 {
			p.loop()
		}
		f.pc += i.Jump()
	case lua.OP_CLOSE:
	default:
		if why, ok := refused[op]; ok {
			p.refuse("%s", why)
		}
		p.loop()
	}
}

// loop ends the path at one. A loop under a condition on the store is taken for a rare sweep, which can wait until it comes to
// bring the tables back to Lua.
func (p *path) loop() {
	const why = "it has a loop"
	if p.held == nil || p.made == p.testsBeforeHold {
		p.refuse(why)
	}
	p.sweep = p.obstacle(why)
	p.fail()
}

func (p *path) index(object, key symbol) symbol {
	k, _ := key.(known)
	name, named := k.LValue.(lua.LString)
	switch o := object.(type) {
	case event:
		if named {
			return p.field(string(name))
		}
	case allFormatted:
		if named {
			return p.formattedField(string(name))
		}
	case field:
		p.refuse("it looks inside e.%s; capture the part as a value of its own", o.name)
	case known:
		table, _ := o.LValue.(*lua.LTable)
		if library, ok := p.libraries[table]; ok && named {
			return p.assume(variable{name: library + "." + string(name)}, func() (lua.LValue, bool) {
				return table.RawGetString(string(name)), p.Assignments.FixedLibrary(library) && table.Metatable == lua.LNil
			})
		}
		if m := p.Aggregation(o.LValue); m != nil && named {
			if name != "add" {
				p.refuse("it calls %s on an aggregation", name)
			}
			if why := p.Shared(m); why != "" && p.whole {
				p.refuse("%s", why)
			}
			p.assume(variable{name: "the method add"}, func() (lua.LValue, bool) {
				return o.LValue, p.Assignments.FixedMethods() && p.Aggregation(o.LValue) != nil
			})
			return adder{}
		}
	}
	if table, ok := p.tableOf(object); ok {
		return p.getItem(table, key)
	}
	p.refuse("it looks in a table")
	return nil
}

func (p *path) apply(callee symbol, args []symbol) []symbol {
	if callee == (adder{}) {
		p.add(args)
		return nil
	}
	k, _ := callee.(known)
	fn, _ := k.LValue.(*lua.LFunction)
	if pure, ok := p.functions[fn]; ok {
		return []symbol{pure(p, args)}
	}
	if text, ok := p.format(p.Builtin(k.LValue), args); ok {
		return []symbol{text}
	}
	if slices.Contains(p.iterators, k.LValue) {
		p.loop()
	}
	if fn == nil || fn.IsG {
		at := slices.IndexFunc(p.frame.fn.Proto.DbgCalls, func(c lua.DbgCall) bool { return c.Pc == p.frame.pc-1 })
		p.refuse("it calls %s", p.frame.fn.Proto.DbgCalls[at].Name)
	}
	return p.call(fn, args)
}

func (p *path) isTrue(v symbol) bool {
	if s, ok := p.itemOf(v).(stored); ok {
		return p.test(s.isTrue())
	}
	switch v := p.read(v).(type) {
	case known:
		return lua.LVAsBool(v.LValue)
	case text:
		p.checkRest(v)
	}
	return true
}

// kind returns the Lua type of a value that has been read.
func kind(v symbol) lua.LValueType {
	switch v := v.(type) {
	case known:
		return v.Type()
	case number, quotient:
		return lua.LTNumber
	case text:
		return lua.LTString
	case adder:
		return lua.LTFunction
	case compound:
		return lua.LTTable
	}
	return lua.LTUserData
}

func (p *path) equal(x, y symbol) bool {
	x, y = p.read(x), p.read(y)
	if _, isEnum := y.(enum); isEnum {
		x, y = y, x
	}
	if e, isEnum := x.(enum); isEnum {
		return p.isEnumerator(e, y)
	}
	a, aKnown := x.(known)
	b, bKnown := y.(known)
	switch {
	case kind(x) != kind(y):
		p.isTrue(x) // which makes sure that a long string is not nil
		p.isTrue(y)
		return false
	case isCompound(x) || isCompound(y):
		p.send(true)
	case kind(x) == lua.LTTable || kind(x) == lua.LTUserData || kind(x) == lua.LTFunction:
		p.refuse("it compares two values of the type %s", kind(x))
	case aKnown && bKnown:
		return a == b
	case kind(x) == lua.LTNumber:
		return p.equalNumbers(x, y)
	}
	return p.equalTexts(x, y)
}

func (p *path) less(orEqual bool, x, y symbol) bool {
	x, y = p.plain(x), p.plain(y)
	switch {
	case kind(x) == lua.LTNumber && kind(y) == lua.LTNumber:
		return p.lessNumbers(orEqual, x, y)
	case kind(x) == lua.LTString && kind(y) == lua.LTString:
		return p.lessTexts(orEqual, x, y)
	}
	p.fail()
	return false
}

// plain reads an operand, which must be one that has no metamethods.
func (p *path) plain(v symbol) symbol {
	v = p.read(v)
	if e, isEnum := v.(enum); isEnum {
		p.refuse("e.%s is an enum, which can only be a key, or be compared with a constant by == or ~=", e.name)
	}
	if isCompound(v) {
		p.send(true)
	}
	if k := kind(v); k == lua.LTTable || k == lua.LTUserData {
		p.refuse("it computes with a %s", k)
	}
	return v
}
