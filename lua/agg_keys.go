package lua

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/scalar"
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
		if keys[i], ok = scalar.Key(a.Get(first + i)); ok {
			continue
		}
		if keys[i], ok = stackKey(a.Get(first + i)); !ok {
			a.fail("key %d of %s is a %s; a key is a string, a number, a boolean, nil or e.stack", i+1, a.name, a.Get(first+i).Type())
		}
	}
	return keys
}

// stackKey returns a table that came from e.stack as a part of a key.
func stackKey(v lua.LValue) (value.Value, bool) {
	if from := originOf(v); from != nil && from.Stack != nil {
		return from.Value, true
	}
	return value.Value{}, false
}
