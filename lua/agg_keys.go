package lua

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/value"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/vm"
)

// keysOf returns the arguments from the first on as a key. It is valid until the next call.
func (as *aggregations) keysOf(a args, first int) []value.Value {
	n := max(0, a.GetTop()-first+1)
	if n > offload.MaxKeyParts {
		a.fail("%s takes at most %d keys, got %d", a.name, offload.MaxKeyParts, n)
	}
	keys := as.keys[:n]
	for i := range keys {
		var ok bool
		if keys[i], ok = keyOf(a.Get(first + i)); !ok {
			a.fail("key %d of %s is a %s; a key is a string, a number, a boolean, nil or e.stack", i+1, a.name, a.Get(first+i).Type())
		}
	}
	return keys
}

// keyOf returns a value as a part of a key.
func keyOf(v lua.LValue) (value.Value, bool) {
	switch v := v.(type) {
	case *lua.LNilType:
		return value.Value{}, true
	case lua.LBool:
		return boolean(bool(v)), true
	case lua.LString:
		return text(string(v)), true
	}
	if number, finite := toNumber(v); finite {
		return number.Value(), true
	}
	if f, ok := vm.ToFloat(v); ok {
		if math.IsNaN(f) {
			f = math.NaN() // all are one key
		}
		return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(f)}, true
	}
	if from := originOf(v); from != nil && from.Stack != nil {
		return from.Value, true
	}
	return value.Value{}, false
}

// toNumber converts a finite number.
func toNumber(value lua.LValue) (agg.Number, bool) {
	f, ok := vm.ToFloat(value)
	if !ok || math.IsNaN(f) || math.IsInf(f, 0) {
		return agg.Number{}, false
	}
	bits, whole := vm.ToBits(value)
	switch {
	case !whole:
		return agg.Real(f), true
	case f < 0:
		return agg.Int(int64(bits)), true
	}
	return agg.Uint(bits), true
}
