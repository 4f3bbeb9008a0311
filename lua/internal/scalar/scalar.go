// Package scalar converts the values that have no parts between Lua and the tracer. A handler in Lua and its steps in the
// kernel must agree on these conversions, so both use this package.
package scalar

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/value"
	"probescript/lua/internal/vm"
)

// ToLua returns what a script sees of a value. It returns nil for a struct or a list.
func ToLua(v value.Value) lua.LValue {
	switch v.Kind {
	case value.KindInt:
		return vm.Int(int64(v.Bits))
	case value.KindUint, value.KindPointer:
		return vm.Uint(v.Bits)
	case value.KindFloat:
		return vm.Float(math.Float64frombits(v.Bits))
	case value.KindBool:
		return lua.LBool(v.Bits != 0)
	case value.KindString, value.KindEnum:
		return lua.LString(v.Text)
	default:
		return lua.LNil
	}
}

// Key returns a value as a part of an aggregation's key. It reports false unless the value is nil, a boolean, a string or
// a number.
func Key(v lua.LValue) (value.Value, bool) {
	switch v := v.(type) {
	case *lua.LNilType:
		return value.Value{}, true
	case lua.LBool:
		key := value.Value{Kind: value.KindBool}
		if v {
			key.Bits = 1
		}
		return key, true
	case lua.LString:
		return value.Value{Kind: value.KindString, Text: string(v)}, true
	}
	if number, finite := Number(v); finite {
		return number.Value(), true
	}
	if f, ok := vm.ToFloat(v); ok {
		if math.IsNaN(f) {
			f = math.NaN() // all are one key
		}
		return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(f)}, true
	}
	return value.Value{}, false
}

// Number converts a finite number, and reports false for any other value.
func Number(v lua.LValue) (agg.Number, bool) {
	f, ok := vm.ToFloat(v)
	if !ok || math.IsNaN(f) || math.IsInf(f, 0) {
		return agg.Number{}, false
	}
	bits, whole := vm.ToBits(v)
	switch {
	case !whole:
		return agg.Real(f), true
	case f < 0:
		return agg.Int(int64(bits)), true
	}
	return agg.Uint(bits), true
}
