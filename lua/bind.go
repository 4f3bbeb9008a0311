package lua

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// builtin is a Go function for scripts.
type builtin struct {
	name    string
	maxArgs int
	call    func(args) int
}

// many is the maxArgs of a builtin that takes, or ignores, any number of arguments.
const many = math.MaxInt32 - 1

// binder makes Lua functions of builtins.
type binder struct {
	L      *lua.LState
	script *Script // the one that the session runs, or nil
}

// function returns a builtin as a Lua function that refuses surplus arguments.
func (b binder) function(f builtin) *lua.LFunction {
	return b.L.NewFunction(func(L *lua.LState) int {
		a := args{L, f.name, b.script}
		a.atMost(f.maxArgs)
		return f.call(a)
	})
}

// define adds builtins to a table, and returns it.
func (b binder) define(table *lua.LTable, builtins ...builtin) *lua.LTable {
	for _, f := range builtins {
		table.RawSetString(f.name, b.function(f))
	}
	return table
}

// class returns the metatable of a kind of object that has methods and can be printed.
func (b binder) class(toString func(args) int, methods ...builtin) *lua.LTable {
	meta := b.define(b.L.NewTable(), builtin{"__tostring", many, toString})
	meta.RawSetString("__index", b.define(b.L.NewTable(), methods...))
	return meta
}

// callOriginal is what an interceptor returns to let the library's own function handle the call.
const callOriginal = -1

// intercept makes each call of a function of Lua's library go to interceptor first.
func (b binder) intercept(library lua.LValue, name string, interceptor func(args) int) {
	fn := b.L.GetField(library, name).(*lua.LFunction)
	original := fn.GFunction
	fn.GFunction = func(L *lua.LState) int {
		if results := interceptor(args{L, name, b.script}); results != callOriginal {
			return results
		}
		return original(L)
	}
}
