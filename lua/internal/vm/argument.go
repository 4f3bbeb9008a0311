package vm

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
)

// library returns the standard table of that name.
func (v *VM) library(name string) *lua.LTable {
	return v.L.RegisterModule(name, nil).(*lua.LTable)
}

// define adds functions to a library, or replaces gopher-lua's.
func (v *VM) define(library string, functions map[string]lua.LGFunction) {
	v.L.SetFuncs(v.library(library), functions)
}

// results returns values from a builtin.
func results(L *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		L.Push(value)
	}
	return len(values)
}

// argError refuses argument n. It names the variable when that is nil.
func argError(L *lua.LState, n int, problem string) {
	f := threadOf(L).currentFrame
	hint := ""
	if caller := f.Parent; caller != nil && !caller.Fn.IsG && n <= f.NArgs && f.name() != "?" {
		proto, pc, callee := caller.Fn.Proto, caller.Pc-1, f.Base-caller.LocalBase
		if name := compile.Describe(proto, pc, callee+n); name != "" && isNil(L.Get(n)) {
			hint = ": " + name + " is nil"
		}
		if compile.Describe(proto, pc, callee) == "method '"+f.name()+"'" {
			n-- // the receiver does not count
		}
	}
	L.RaiseError("bad argument #%d to '%s' (%s)%s", n, f.name(), problem, hint)
}

func argTypeError(L *lua.LState, n int, want string) {
	got := L.Get(n).Type().String()
	if n > L.GetTop() {
		got = "no value"
	}
	argError(L, n, fmt.Sprintf("%s expected, got %s", want, got))
}

func checkAny(L *lua.LState, n int) lua.LValue {
	if n > L.GetTop() {
		argError(L, n, "value expected")
	}
	return L.Get(n)
}

func checkType(L *lua.LState, n int, want lua.LValueType) lua.LValue {
	value := L.Get(n)
	if value.Type() != want {
		argTypeError(L, n, want.String())
	}
	return value
}

func checkTable(L *lua.LState, n int) *table {
	return tableOf(checkType(L, n, lua.LTTable).(*lua.LTable))
}

func checkString(L *lua.LState, n int) string {
	text, ok := toText(L.Get(n))
	if !ok {
		argTypeError(L, n, "string")
	}
	return text
}

func optString(L *lua.LState, n int, otherwise string) string {
	if isNil(L.Get(n)) {
		return otherwise
	}
	return checkString(L, n)
}

func checkNumber(L *lua.LState, n int) lua.LValue {
	number, ok := toNumber(L.Get(n))
	if !ok {
		argTypeError(L, n, "number")
	}
	return number
}

func checkFloat(L *lua.LState, n int) float64 {
	f, _ := ToFloat(checkNumber(L, n))
	return f
}

// checkInt drops a fraction, and clamps so that sums of results cannot overflow.
func checkInt(L *lua.LState, n int) int {
	const limit = math.MaxInt >> 2
	f := checkFloat(L, n)
	if math.IsNaN(f) {
		return 0
	}
	return int(max(-limit, min(f, limit)))
}

func optInt(L *lua.LState, n, otherwise int) int {
	if isNil(L.Get(n)) {
		return otherwise
	}
	return checkInt(L, n)
}

// checkInteger drops a fraction, as a cast in C does.
func checkInteger(L *lua.LState, n int) wide {
	number := checkNumber(L, n)
	if f, ok := number.(lua.LNumber); ok {
		if -two53 < f && f < two53 {
			return wide{uint64(math.Abs(float64(f))), f <= -1}
		}
	}
	w, ok := toInteger(number)
	if !ok {
		argError(L, n, "number does not fit in 64 bits")
	}
	return w
}
