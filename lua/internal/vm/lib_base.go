package vm

import (
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) openBase() {
	L := v.L
	for _, extra := range []string{"channel", "_printregs", "_GOPHER_LUA_VERSION"} {
		L.SetGlobal(extra, lua.LNil)
	}
	v.next = L.NewFunction(baseNext)
	L.SetGlobal("next", v.next)
	nextItem := L.NewFunction(baseNextItem)
	v.define("_G", map[string]lua.LGFunction{
		"assert":         baseAssert,
		"collectgarbage": baseCollectGarbage,
		"error":          baseError,
		"pairs":          v.pairs,
		"pcall":          basePcall,
		"select":         baseSelect,
		"setmetatable":   baseSetMetatable,
		"tonumber":       baseToNumber,
		"unpack":         baseUnpack,
		"xpcall":         baseXpcall,
		"ipairs": func(L *lua.LState) int {
			return results(L, nextItem, checkType(L, 1, lua.LTTable), box(0))
		},
		"rawget": func(L *lua.LState) int {
			return results(L, checkTable(L, 1).get(checkAny(L, 2)))
		},
		"rawset": func(L *lua.LState) int {
			checkKey(L, checkAny(L, 2), unnamed)
			v.set(checkTable(L, 1), L.Get(2), checkAny(L, 3))
			return results(L, L.Get(1))
		},
		"tostring": func(L *lua.LState) int {
			return results(L, lua.LString(ToString(L, checkAny(L, 1))))
		},
	})
	getInfo := v.L.GetField(v.L.GetGlobal("debug"), "getinfo").(*lua.LFunction).GFunction
	v.define("debug", map[string]lua.LGFunction{
		"traceback": debugTraceback,
		"getinfo": func(L *lua.LState) int {
			n := getInfo(L)
			if info, ok := L.Get(-1).(*lua.LTable); ok {
				info.RawSetString("short_src", info.RawGetString("source"))
			}
			return n
		},
	})
}

func baseAssert(L *lua.LState) int {
	if !isTrue(checkAny(L, 1)) {
		throw(lua.LString(threadOf(L).currentFrame.up(1).position() + optString(L, 2, "assertion failed!")))
	}
	return L.GetTop()
}

func baseError(L *lua.LState) int {
	value, level := L.Get(1), optInt(L, 2, 1)
	if text, ok := toText(value); ok && level > 0 {
		value = lua.LString(threadOf(L).currentFrame.up(level).position() + text)
	}
	throw(value)
	return 0
}

func basePcall(L *lua.LState) int {
	checkAny(L, 1)
	return protect(L, nil)
}

func baseXpcall(L *lua.LState) int {
	handler := checkAny(L, 2)
	L.SetTop(1)
	return protect(L, handler)
}

// protect calls the builtin's first argument with the rest, and returns as pcall does.
func protect(L *lua.LState, handler lua.LValue) int {
	t := threadOf(L)
	start := t.mark(t.currentFrame.LocalBase)
	failure := try(L, func() {
		if fn := L.Get(1); fn.Type() != lua.LTFunction && isNil(L.GetMetaField(fn, "__call")) {
			throw(lua.LString("attempt to call a " + fn.Type().String() + " value"))
		}
		L.Call(L.GetTop()-1, lua.MultRet)
	})
	if failure == nil {
		L.Insert(lua.LTrue, 1)
		return L.GetTop()
	}
	value := failure.Object
	if handler != nil && failure.Cause == nil {
		t.makeRoom(start)
		if again := try(L, func() { value = apply(L, handler, value) }); again != nil {
			failure, value = again, lua.LString("error in error handling")
		}
	}
	if failure.Cause != nil {
		panic(failure)
	}
	t.unwind(start)
	return results(L, lua.LFalse, value)
}

func (v *VM) pairs(L *lua.LState) int {
	if object, ok := L.Get(1).(*lua.LUserData); ok {
		if handler := L.GetMetaField(object, "__pairs"); !isNil(handler) {
			L.Call(results(L, handler, object)-1, 3)
			return 3
		}
	}
	return results(L, v.next, checkType(L, 1, lua.LTTable), lua.LNil)
}

func baseNext(L *lua.LState) int {
	key, value, ok := checkTable(L, 1).after(L.Get(2))
	if !ok {
		L.RaiseError("invalid key to 'next'")
	}
	if isNil(key) {
		return results(L, key)
	}
	return results(L, key, value)
}

func baseNextItem(L *lua.LState) int {
	i := checkInt(L, 2) + 1
	if value := checkTable(L, 1).item(i); !isNil(value) {
		return results(L, box(float64(i)), value)
	}
	return 0
}

func baseSelect(L *lua.LState) int {
	count := L.GetTop() - 1
	if L.Get(1) == lua.LString("#") {
		return results(L, box(float64(count)))
	}
	n := checkInt(L, 1)
	if n < 0 {
		n += count + 1
	}
	if n < 1 {
		argError(L, 1, "index out of range")
	}
	return max(count-n+1, 0)
}

func baseUnpack(L *lua.LState) int {
	t := checkTable(L, 1)
	first, last := optInt(L, 2, 1), optInt(L, 3, t.length())
	count := max(last-first+1, 0)
	threadOf(L).grow(L, threadOf(L).reg.top+count)
	for i := range count {
		L.Push(t.item(first + i))
	}
	return count
}

func baseSetMetatable(L *lua.LState) int {
	t, metatable := checkTable(L, 1), checkAny(L, 2)
	if !isNil(metatable) && metatable.Type() != lua.LTTable {
		argError(L, 2, "nil or table expected")
	}
	if !isNil(L.GetMetaField(L.Get(1), "__metatable")) {
		L.RaiseError("cannot change a protected metatable")
	}
	t.Metatable = metatable
	return results(L, L.Get(1))
}

func baseToNumber(L *lua.LState) int {
	base := optInt(L, 2, 10)
	if base == 10 {
		number, _ := toNumber(checkAny(L, 1))
		return results(L, orNil(number))
	}
	if base < 2 || base > 36 {
		argError(L, 2, "base out of range")
	}
	digits, negative := cutSign(strings.Trim(checkString(L, 1), spaces))
	if base == 16 {
		digits, _ = cutHexPrefix(digits)
	}
	magnitude, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return results(L, lua.LNil)
	}
	return results(L, wide{magnitude, negative}.value())
}

// baseCollectGarbage counts the heap of the whole process, which Lua shares.
func baseCollectGarbage(L *lua.LState) int {
	switch option := optString(L, 1, "collect"); option {
	case "count":
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return results(L, Float(float64(sample[0].Value.Uint64())/1024))
	case "collect":
		runtime.GC()
	case "step":
		return results(L, lua.LTrue)
	case "stop", "restart", "setpause", "setstepmul":
	default:
		argError(L, 1, "invalid option '"+option+"'")
	}
	return results(L, box(0))
}

func debugTraceback(L *lua.LState) int {
	subject, level := L, 1
	if co, ok := L.Get(1).(*lua.LState); ok {
		subject, level = co, 0
		L.Remove(1)
	}
	message, ok := toText(L.Get(1))
	if ok {
		message += "\n"
	} else if L.GetTop() > 0 {
		return results(L, L.Get(1))
	}
	return results(L, lua.LString(message+traceback(threadOf(subject).currentFrame.up(optInt(L, 2, level)))))
}
