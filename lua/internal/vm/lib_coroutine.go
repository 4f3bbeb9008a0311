package vm

import lua "github.com/yuin/gopher-lua"

func (v *VM) openCoroutine() {
	v.define("coroutine", map[string]lua.LGFunction{
		"create": func(L *lua.LState) int { return results(L, v.newCoroutine(L)) },
		"wrap":   v.wrap,
		"yield":  func(*lua.LState) int { return yielding },
		"resume": func(L *lua.LState) int {
			co := checkType(L, 1, lua.LTThread).(*lua.LState)
			L.Remove(1)
			if failure := v.resume(L, co); failure != nil {
				return results(L, lua.LFalse, failure)
			}
			L.Insert(lua.LTrue, 1)
			return L.GetTop()
		},
		"running": func(L *lua.LState) int {
			if L == v.L {
				return results(L, lua.LNil)
			}
			return results(L, L)
		},
		"status": func(L *lua.LState) int {
			return results(L, lua.LString(status(L, checkType(L, 1, lua.LTThread).(*lua.LState))))
		},
	})
}

// newCoroutine returns a thread that has no frame yet, and its body on its stack.
func (v *VM) newCoroutine(L *lua.LState) *lua.LState {
	body, ok := L.Get(1).(*lua.LFunction)
	if !ok || body.IsG {
		argError(L, 1, "Lua function expected")
	}
	co, _ := L.NewThread()
	v.adopt(co)
	co.Push(body)
	return co
}

func (v *VM) wrap(L *lua.LState) int {
	co := v.newCoroutine(L)
	return results(L, L.NewClosure(func(L *lua.LState) int {
		if failure := v.resume(L, co); failure != nil {
			if text, ok := toText(failure); ok {
				failure = lua.LString(threadOf(L).currentFrame.up(1).position() + text)
			}
			throw(failure)
		}
		return L.GetTop()
	}, co)) // the upvalue shows what it can reach
}

func status(L, co *lua.LState) string {
	switch {
	case co.Dead:
		return "dead"
	case co == L:
		return "running"
	case co.Parent != nil:
		return "normal"
	}
	return "suspended"
}

// resume gives co the running builtin's arguments, and replaces them with what co
// yields or returns. It returns the value of co's error, or nil.
func (v *VM) resume(L, co *lua.LState) lua.LValue {
	if state := status(L, co); state != "suspended" {
		return lua.LString("cannot resume " + state + " coroutine")
	}
	if v.resumes == maxResumes {
		return lua.LString("stack overflow: too many coroutines inside one another")
	}
	t, outer := threadOf(co), L.G.CurrentThread
	co.Parent, L.G.CurrentThread = L, co
	v.resumes++
	failure := try(co, func() {
		count := transfer(L, co)
		if t.currentFrame == nil {
			t.enter(co, t.reg.array[0].(*lua.LFunction), 0, lua.MultRet)
		} else {
			t.finish(co, t.reg.top-count, count) // the call of yield
		}
		v.execute(co, nil)
	})
	v.resumes--
	co.Parent, L.G.CurrentThread = nil, outer
	co.Dead = failure != nil || t.currentFrame == nil
	if failure == nil {
		transfer(co, L)
		return nil
	}
	t.closeUpvalues(0)
	if failure.Cause != nil {
		panic(failure)
	}
	return failure.Object
}

// transfer moves all the values of one thread's frame to the top of another.
func transfer(from, to *lua.LState) int {
	count := from.GetTop()
	threadOf(to).grow(to, threadOf(to).reg.top+count)
	from.XMoveTo(to, count)
	return count
}
