package vm

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
)

// operands reads the registers and constants of a running function.
type operands struct{ registers, constants []lua.LValue }

func (o *operands) get(operand int) lua.LValue {
	if operand >= compile.ConstantBit {
		return o.constants[operand-compile.ConstantBit]
	}
	return o.registers[operand]
}

// execute is the main loop of every thread. It runs until the frame entry
// returns. With a nil entry it runs a coroutine, until that returns or yields.
func (v *VM) execute(L *lua.LState, entry *frame) {
	t := threadOf(L)
	t.hasErrorFunc = true
	if t.currentFrame.Fn.IsG {
		t.callGo(L, false)
		return
	}
	for done := false; !done; {
		done = v.runFrame(L, entry)
	}
}

// runFrame runs the current function until another becomes current, and reports
// whether execute is done. The cases that can neither fail nor call Lua stay in
// the inner loop. The others may move the registers, which are then found again.
func (v *VM) runFrame(L *lua.LState, entry *frame) (done bool) {
	t := threadOf(L)
	f := t.currentFrame
	code := f.Fn.Proto.Code
	o := operands{constants: f.Fn.Proto.Constants}
reload:
	r := t.reg.array[f.LocalBase:]
	o.registers = r
	for {
		i := compile.Instruction(code[f.Pc])
		f.Pc++
		a := i.A()
		switch i.Op() {
		case lua.OP_MOVE:
			r[a] = r[i.B()]
			continue
		case lua.OP_LOADK:
			r[a] = o.constants[i.Bx()]
			continue
		case lua.OP_LOADBOOL:
			r[a] = lua.LBool(i.B() != 0)
			f.Pc += i.C()
			continue
		case lua.OP_LOADNIL:
			fillNil(r[a : i.B()+1])
			continue
		case lua.OP_GETUPVAL:
			r[a] = f.Fn.Upvalues[i.B()].Value()
			continue
		case lua.OP_SETUPVAL:
			f.Fn.Upvalues[i.B()].SetValue(r[a])
			continue
		case lua.OP_NOT:
			r[a] = lua.LBool(!isTrue(r[i.B()]))
			continue
		case lua.OP_NEWTABLE:
			r[a] = &lua.LTable{Metatable: lua.LNil}
			continue
		case lua.OP_GETTABLE:
			if holder, ok := r[i.B()].(*lua.LUserData); ok {
				record, isRecord := holder.Value.(Record)
				if name, isName := o.get(i.C()).(lua.LString); isRecord && isName {
					r[a] = record.Field(string(name))
					continue
				}
			}
		case lua.OP_JMP:
			f.Pc += i.Jump()
			if i.Jump() < 0 {
				v.poll(L)
			}
			continue
		case lua.OP_TEST:
			f.skipUnless(isTrue(r[a]), i.C())
			continue
		case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD:
			x, xOK := o.get(i.B()).(lua.LNumber)
			y, yOK := o.get(i.C()).(lua.LNumber)
			if xOK && yOK {
				if z := floatArithmetic(i.Op(), float64(x), float64(y)); -two53 < z && z < two53 {
					r[a] = box(z)
					continue
				}
			}
		case lua.OP_LT, lua.OP_LE:
			x, xOK := o.get(i.B()).(lua.LNumber)
			y, yOK := o.get(i.C()).(lua.LNumber)
			if xOK && yOK {
				f.skipUnless(x < y || i.Op() == lua.OP_LE && x == y, a)
				continue
			}
		case lua.OP_FORLOOP:
			index, indexOK := r[a].(lua.LNumber)
			limit, limitOK := r[a+1].(lua.LNumber)
			step, stepOK := r[a+2].(lua.LNumber)
			index += step
			if indexOK && limitOK && stepOK && -two53 < index && index < two53 {
				if step > 0 && index <= limit || step <= 0 && index >= limit {
					r[a] = box(float64(index))
					r[a+3] = r[a]
					f.Pc += i.Jump()
					v.poll(L)
				}
				continue
			}
		case lua.OP_CLOSE:
			t.closeUpvalues(f.LocalBase + a)
			continue
		case lua.OP_CLOSURE:
			r[a] = t.closure(f.Fn.Proto.FunctionPrototypes[i.Bx()])
			continue
		case lua.OP_VARARG:
			t.varargs(L, f.LocalBase+a, i.B()-1)
			goto reload
		case lua.OP_SETLIST:
			v.setList(L, i)
			continue
		case lua.OP_CALL, lua.OP_TAILCALL:
			v.poll(L)
			if t.call(L, i) {
				return false
			}
			if yielded := t.callGo(L, entry == nil); yielded {
				return true
			}
			goto reload
		case lua.OP_RETURN:
			first, count := f.LocalBase+a, i.B()-1
			if count == lua.MultRet {
				count = t.reg.top - first
			}
			t.closeUpvalues(f.LocalBase)
			t.finish(L, first, count)
			return f == entry || t.currentFrame == nil
		}
		t.reg.top = f.LocalBase + int(f.Fn.Proto.NumUsedRegisters)
		if result := v.step(L, i, &o); result != nil {
			t.reg.array[f.LocalBase+a] = result
		}
		goto reload
	}
}

// step runs an instruction that may call a metamethod or raise an error. It
// returns the new value of register A, if there is one.
func (v *VM) step(L *lua.LState, i compile.Instruction, o *operands) lua.LValue {
	f := threadOf(L).currentFrame
	switch i.Op() {
	case lua.OP_GETGLOBAL:
		return index(L, f.Fn.Env, o.constants[i.Bx()], unnamed)
	case lua.OP_GETTABLE:
		return index(L, o.registers[i.B()], o.get(i.C()), i.B())
	case lua.OP_SELF:
		object, key := o.registers[i.B()], o.get(i.C())
		o.registers[i.A()+1] = object
		return index(L, object, key, i.B())
	case lua.OP_SETGLOBAL:
		v.assign(L, f.Fn.Env, o.constants[i.Bx()], o.registers[i.A()], unnamed, unnamed)
	case lua.OP_SETTABLE:
		v.assign(L, o.registers[i.A()], o.get(i.B()), o.get(i.C()), i.A(), i.B())
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW:
		return operate(L, i.Op(), o.get(i.B()), o.get(i.C()), i.B(), i.C())
	case lua.OP_UNM:
		return operate(L, i.Op(), o.get(i.B()), o.get(i.B()), i.B(), i.B())
	case lua.OP_LEN:
		return length(L, o.registers[i.B()], i.B())
	case lua.OP_CONCAT:
		return concatenate(L, i.B(), i.C())
	case lua.OP_EQ:
		f.skipUnless(equal(L, o.get(i.B()), o.get(i.C())), i.A())
	case lua.OP_LT, lua.OP_LE:
		f.skipUnless(less(L, i.Op() == lua.OP_LE, o.get(i.B()), o.get(i.C()), i.B(), i.C()), i.A())
	case lua.OP_FORPREP:
		if !startCount(L, o.registers[i.A():]) {
			f.Pc += i.Jump()
		}
	case lua.OP_FORLOOP:
		r := o.registers[i.A():]
		r[0] = arithmetic(lua.OP_ADD, r[0], r[2])
		if continueCount(r) {
			f.Pc += i.Jump()
			v.poll(L)
		}
	case lua.OP_TFORLOOP:
		if !v.iterate(L, f.LocalBase+i.A(), i.C()) {
			f.Pc++
		}
	}
	return nil
}

// skipUnless passes over the jump after a test, unless the test gave want (0 or 1).
func (f *frame) skipUnless(got bool, want int) {
	if got != (want != 0) {
		f.Pc++
	}
}

// startCount takes the registers of a numeric for: index, limit, step and
// variable. It reports whether the body runs (manual §2.4.5).
func startCount(L *lua.LState, r []lua.LValue) bool {
	for i, part := range [...]string{"initial value", "limit", "step"} {
		number, ok := toNumber(r[i])
		if !ok {
			L.RaiseError("'for' %s must be a number, not %s", part, r[i].Type())
		}
		r[i] = number
	}
	return continueCount(r)
}

func continueCount(r []lua.LValue) bool {
	r[3] = r[0]
	if step, _ := ToFloat(r[2]); step > 0 {
		return numberLess(true, r[0], r[1])
	}
	return numberLess(true, r[1], r[0])
}

// iterate takes a turn of the generic for whose generator, state, control and
// count variables start at base. It reports whether the body runs.
func (v *VM) iterate(L *lua.LState, base, count int) bool {
	reg := threadOf(L).reg
	r := reg.array[base:]
	if t, ok := r[1].(*lua.LTable); ok && r[0] == lua.LValue(v.next) && isNil(r[2]) {
		r[0] = &lua.LUserData{Value: tableOf(t).traverse(), Metatable: lua.LNil}
	}
	if holder, ok := r[0].(*lua.LUserData); ok {
		if walk, ok := holder.Value.(*traversal); ok {
			fillNil(r[3 : 3+count])
			r[3], r[4] = walk.next() // a function always has one spare register
			return !isNil(r[3])
		}
	}
	if r[0].Type() != lua.LTFunction && isNil(L.GetMetaField(r[0], "__call")) {
		L.RaiseError("attempt to call a %s value: 'for' needs an iterator, such as pairs(t)", r[0].Type())
	}
	reg.top = base + 3
	for _, value := range r[:3] {
		L.Push(value)
	}
	L.Call(2, count)
	reg.array[base+2] = reg.array[base+3]
	return !isNil(reg.array[base+3])
}

func (v *VM) setList(L *lua.LState, i compile.Instruction) {
	t := threadOf(L)
	f := t.currentFrame
	base, batch := f.LocalBase+i.A(), i.C()
	if i.B() != 0 {
		t.reg.top = base + 1 + i.B()
	}
	if batch == 0 {
		batch = compile.Instruction(f.Fn.Proto.Code[f.Pc]).Bx()
		f.Pc++
	}
	list := tableOf(t.reg.array[base].(*lua.LTable))
	v.setItems(list, (batch-1)*compile.ListBatch, t.reg.array[base+1:t.reg.top])
}

func isNil(value lua.LValue) bool {
	_, ok := value.(*lua.LNilType)
	return ok
}

func isTrue(value lua.LValue) bool {
	if b, ok := value.(lua.LBool); ok {
		return bool(b)
	}
	return !isNil(value)
}

func fillNil(values []lua.LValue) {
	for i := range values {
		values[i] = lua.LNil
	}
}
