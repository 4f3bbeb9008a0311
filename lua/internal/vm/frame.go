package vm

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
)

// Frames are laid out as gopher-lua's LState.Call lays them out, since that
// starts the functions that Go calls.

// yielding is what a Go function returns to suspend its coroutine.
const yielding = -1

// grow makes the registers below size exist.
func (t *thread) grow(L *lua.LState, size int) {
	if size <= len(t.reg.array) {
		return
	}
	if size > maxValues {
		L.RaiseError("stack overflow: more than %d values", maxValues)
	}
	larger := make([]lua.LValue, min(size+size/2, maxValues))
	copy(larger, t.reg.array)
	t.reg.array = larger
}

// call makes a frame current for an OP_CALL or OP_TAILCALL, and reports whether
// it is a Lua function's. A Go function has yet to be run by callGo.
func (t *thread) call(L *lua.LState, i compile.Instruction) (isLua bool) {
	caller := t.currentFrame
	base := caller.LocalBase + i.A()
	if i.B() != 0 {
		t.reg.top = base + i.B()
	}
	fn, ok := t.reg.array[base].(*lua.LFunction)
	if !ok {
		callee := t.reg.array[base]
		if fn, ok = L.GetMetaField(callee, "__call").(*lua.LFunction); !ok {
			typeError(L, "call", callee, i.A())
		}
		L.Insert(fn, i.A()+1)
	}
	if i.Op() == lua.OP_CALL || fn.IsG {
		t.enter(L, fn, base, i.C()-1)
		return !fn.IsG
	}
	t.closeUpvalues(caller.LocalBase)
	t.reg.top = caller.Base + copy(t.reg.array[caller.Base:], t.reg.array[base:t.reg.top])
	t.pop()
	t.enter(L, fn, caller.Base, caller.NRet)
	t.currentFrame.TailCall = 1
	return true
}

// enter pushes a frame for the function at base, whose arguments end at the top.
func (t *thread) enter(L *lua.LState, fn *lua.LFunction, base, results int) {
	if t.stack.sp == len(t.stack.array) {
		L.RaiseError("stack overflow")
	}
	locals, args := base+1, t.reg.top-base-1
	if !fn.IsG {
		params := int(fn.Proto.NumParameters)
		if fn.Proto.IsVarArg != 0 { // the parameters move above the extra arguments
			locals += max(args, params)
		}
		top := locals + int(fn.Proto.NumUsedRegisters)
		t.grow(L, top)
		r := t.reg.array
		if locals != base+1 {
			copy(r[locals:], r[base+1:base+1+min(args, params)])
		}
		fillNil(r[locals+min(args, params) : locals+params])
		t.reg.top = top
	}
	f := &t.stack.array[t.stack.sp]
	f.Idx, f.Fn, f.Parent, f.Pc, f.TailCall = t.stack.sp, fn, t.currentFrame, 0, 0
	f.Base, f.LocalBase, f.ReturnBase, f.NArgs, f.NRet = base, locals, base, args, results
	t.stack.sp++
	t.currentFrame = f
}

func (t *thread) pop() {
	t.stack.sp--
	t.currentFrame = t.currentFrame.Parent
}

// callGo runs the current frame's Go function. If that yields, its frame stays.
func (t *thread) callGo(L *lua.LState, mayYield bool) (yielded bool) {
	count := t.currentFrame.Fn.GFunction(L)
	if count != yielding {
		t.finish(L, t.reg.top-count, count)
		return false
	}
	if !mayYield {
		L.RaiseError("attempt to yield across metamethod/C-call boundary")
	}
	return true
}

// finish pops the current frame, whose count results start at first.
func (t *thread) finish(L *lua.LState, first, count int) {
	t.move(L, t.currentFrame.ReturnBase, t.currentFrame.NRet, first, count)
	t.pop()
}

// move copies count values, cut or padded to want, and ends the stack after them.
func (t *thread) move(L *lua.LState, to, want, from, count int) {
	if want == lua.MultRet {
		want = count
	}
	count = min(count, want)
	t.grow(L, to+want)
	r := t.reg.array
	for i := range count {
		r[to+i] = r[from+i]
	}
	fillNil(r[to+count : to+want])
	t.reg.top = to + want
}

func (t *thread) varargs(L *lua.LState, to, want int) {
	f := t.currentFrame
	params := int(f.Fn.Proto.NumParameters)
	t.move(L, to, want, f.Base+1+params, max(f.NArgs-params, 0))
}

// closure reads the words after an OP_CLOSURE, which say where the upvalues are.
func (t *thread) closure(proto *lua.FunctionProto) *lua.LFunction {
	f := t.currentFrame
	fn := &lua.LFunction{Env: f.Fn.Env, Proto: proto, Upvalues: make([]*lua.Upvalue, proto.NumUpvalues)}
	for n := range fn.Upvalues {
		if i := compile.Instruction(f.Fn.Proto.Code[f.Pc+n]); i.Op() == lua.OP_MOVE {
			fn.Upvalues[n] = t.openUpvalue(f.LocalBase + i.B())
		} else {
			fn.Upvalues[n] = f.Fn.Upvalues[i.B()]
		}
	}
	f.Pc += len(fn.Upvalues)
	return fn
}

// openUpvalue returns the one upvalue that closures share for a register.
func (t *thread) openUpvalue(register int) *lua.Upvalue {
	link := &t.uvcache
	for *link != nil && (*link).index > register {
		link = &(*link).next
	}
	if *link == nil || (*link).index != register {
		u := upvalueOf(&lua.Upvalue{})
		u.next, u.reg, u.index = *link, t.reg, register
		*link = u
	}
	return (*link).public()
}

func (t *thread) closeUpvalues(first int) {
	for u := t.uvcache; u != nil && u.index >= first; u = t.uvcache {
		u.public().Close()
		t.uvcache, u.next, u.reg = u.next, nil, nil
	}
}
