package vm

import (
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
)

// The operators with their metamethods (manual §2.8). Parameters that end in At
// are operands of the running instruction, and serve to name the bad value in an error.

// unnamed is the operand of a value that no instruction holds.
const unnamed = compile.ConstantBit

// maxMetaChain limits a chain of __index or __newindex tables.
const maxMetaChain = 100

var arithmeticEvents = [...]string{
	lua.OP_ADD: "__add", lua.OP_SUB: "__sub", lua.OP_MUL: "__mul", lua.OP_DIV: "__div",
	lua.OP_MOD: "__mod", lua.OP_POW: "__pow", lua.OP_UNM: "__unm",
}

func describe(L *lua.LState, at int) string {
	f := threadOf(L).currentFrame
	return compile.Describe(f.Fn.Proto, f.Pc-1, at)
}

func typeError(L *lua.LState, action string, value lua.LValue, at int) {
	if name := describe(L, at); name != "" {
		L.RaiseError("attempt to %s %s (a %s value)", action, name, value.Type())
	}
	L.RaiseError("attempt to %s a %s value", action, value.Type())
}

// apply calls fn for one result.
func apply(L *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	L.Push(fn)
	for _, arg := range args {
		L.Push(arg)
	}
	L.Call(len(args), 1)
	reg := threadOf(L).reg
	reg.top--
	return reg.array[reg.top]
}

func eitherHandler(L *lua.LState, event string, x, y lua.LValue) lua.LValue {
	if handler := L.GetMetaField(x, event); !isNil(handler) {
		return handler
	}
	return L.GetMetaField(y, event)
}

// sharedHandler returns nil unless x and y agree on their type and on the handler.
func sharedHandler(L *lua.LState, event string, x, y lua.LValue) lua.LValue {
	if handler := L.GetMetaField(x, event); x.Type() == y.Type() && handler == L.GetMetaField(y, event) {
		return handler
	}
	return lua.LNil
}

func index(L *lua.LState, object, key lua.LValue, objectAt int) lua.LValue {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		if isTable {
			if value := tableOf(t).get(key); !isNil(value) || isNil(t.Metatable) {
				return value
			}
		}
		switch handler := L.GetMetaField(object, "__index").(type) {
		case *lua.LFunction:
			return apply(L, handler, object, key)
		case *lua.LNilType:
			if !isTable {
				typeError(L, "index", object, objectAt)
			}
			return lua.LNil
		default:
			object, objectAt = handler, unnamed
		}
	}
	L.RaiseError("loop in gettable")
	return nil
}

func (v *VM) assign(L *lua.LState, object, key, value lua.LValue, objectAt, keyAt int) {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		handler := lua.LNil
		if !isTable || !isNil(t.Metatable) && isNil(tableOf(t).get(key)) {
			handler = L.GetMetaField(object, "__newindex")
		}
		switch handler.(type) {
		case *lua.LFunction:
			apply(L, handler, object, key, value)
			return
		case *lua.LNilType:
			if !isTable {
				typeError(L, "index", object, objectAt)
			}
			checkKey(L, key, keyAt)
			v.set(tableOf(t), key, value)
			return
		}
		object, objectAt = handler, unnamed
	}
	L.RaiseError("loop in settable")
}

func checkKey(L *lua.LState, key lua.LValue, keyAt int) {
	if isNil(key) {
		L.RaiseError("table index is nil%s", culprit(L, key, keyAt))
	}
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		L.RaiseError("table index is NaN")
	}
}

// culprit gives an ending such as ": field 'size' is nil", or "".
func culprit(L *lua.LState, value lua.LValue, at int) string {
	name := describe(L, at)
	switch {
	case name == "":
		return ""
	case isNil(value):
		return fmt.Sprintf(": %s is nil", name)
	}
	return fmt.Sprintf(": %s is a %s", name, value.Type())
}

func operate(L *lua.LState, op int, x, y lua.LValue, xAt, yAt int) lua.LValue {
	a, aOK := toNumber(x)
	b, bOK := toNumber(y)
	if aOK && bOK {
		return arithmetic(op, a, b)
	}
	handler := eitherHandler(L, arithmeticEvents[op], x, y)
	if isNil(handler) {
		if aOK {
			x, xAt = y, yAt
		}
		typeError(L, "perform arithmetic on", x, xAt)
	}
	return apply(L, handler, x, y)
}

func length(L *lua.LState, value lua.LValue, at int) lua.LValue {
	switch sized := value.(type) {
	case lua.LString:
		return box(float64(len(sized)))
	case *lua.LTable:
		return box(float64(tableOf(sized).length()))
	}
	handler := L.GetMetaField(value, "__len")
	if isNil(handler) {
		typeError(L, "get length of", value, at)
	}
	return apply(L, handler, value)
}

func isText(value lua.LValue) bool {
	kind := value.Type()
	return kind == lua.LTString || kind == lua.LTNumber
}

// concatenate joins the registers from first to last, starting at the right.
func concatenate(L *lua.LState, first, last int) lua.LValue {
	t := threadOf(L)
	base := t.currentFrame.LocalBase
	for last > first {
		r := t.reg.array[base:]
		start := last
		for isText(r[last]) && start > first && isText(r[start-1]) {
			start--
		}
		if start < last {
			r[start], last = join(r[start:last+1]), start
			continue
		}
		x, y := r[last-1], r[last]
		handler := eitherHandler(L, "__concat", x, y)
		if isNil(handler) {
			if isText(x) {
				typeError(L, "concatenate", y, last)
			}
			typeError(L, "concatenate", x, last-1)
		}
		joined := apply(L, handler, x, y)
		last--
		t.reg.array[base+last] = joined
	}
	return t.reg.array[base+first]
}

func join(parts []lua.LValue) lua.LValue {
	var room [8]string
	texts := room[:0]
	for _, part := range parts {
		text, _ := toText(part)
		texts = append(texts, text)
	}
	return lua.LString(strings.Join(texts, ""))
}

func equal(L *lua.LState, x, y lua.LValue) bool {
	if x == y {
		return true
	}
	switch x.(type) {
	case *lua.LTable, *lua.LUserData:
		handler := sharedHandler(L, "__eq", x, y)
		return !isNil(handler) && isTrue(apply(L, handler, x, y))
	}
	return false
}

// less reports whether x < y, or with orEqual x <= y.
func less(L *lua.LState, orEqual bool, x, y lua.LValue, xAt, yAt int) bool {
	xType, yType := x.Type(), y.Type()
	if xType == lua.LTNumber && yType == lua.LTNumber {
		return numberLess(orEqual, x, y)
	}
	if xType == lua.LTString && yType == lua.LTString {
		return x.(lua.LString) < y.(lua.LString) || orEqual && x == y
	}
	if handler := sharedHandler(L, "__le", x, y); orEqual && !isNil(handler) {
		return isTrue(apply(L, handler, x, y))
	}
	if handler := sharedHandler(L, "__lt", x, y); !isNil(handler) {
		if orEqual {
			return !isTrue(apply(L, handler, y, x))
		}
		return isTrue(apply(L, handler, x, y))
	}
	if isNil(y) && !isNil(x) || xType == lua.LTNumber {
		x, xAt = y, yAt
	}
	if xType == yType {
		L.RaiseError("attempt to compare two %s values%s", xType, culprit(L, x, xAt))
	}
	L.RaiseError("attempt to compare %s with %s%s", xType, yType, culprit(L, x, xAt))
	return false
}
