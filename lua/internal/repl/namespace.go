package repl

import (
	"maps"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/repl/cursor"
	"probescript/lua/internal/vm"
)

// maxInherited limits how far a chain of __index tables is followed, since it may be a cycle.
const maxInherited = 16

// Lazy returns a value on demand, so that the fields of an event are decoded only if they are needed.
type Lazy func() lua.LValue

// Known returns a Lazy for a value that is at hand.
func Known(value lua.LValue) Lazy { return func() lua.LValue { return value } }

// Namespace finds the variables of a Lua state and the fields of their values. It never runs Lua code.
type Namespace struct {
	VM *vm.VM
	// EventFields returns the fields of a value that is an event, and nil for any other value.
	EventFields func(lua.LValue) map[string]Lazy
}

// variables returns the globals, and the locals of the prompt.
func (n Namespace) variables() map[cursor.Key]Lazy {
	all := n.fields(Known(n.VM.L.G.Global))
	for name, value := range n.VM.Locals {
		all[name] = Known(value)
	}
	return all
}

// fields returns what indexing a value would find, as far as that is known without calling a metamethod.
func (n Namespace) fields(of Lazy) map[cursor.Key]Lazy {
	all := map[cursor.Key]Lazy{}
	if of == nil {
		return all
	}
	value := of()
	if fields := n.EventFields(value); fields != nil {
		for name, field := range fields {
			all[name] = field
		}
		return all
	}
	for range maxInherited {
		own := map[cursor.Key]Lazy{}
		if table, ok := value.(*lua.LTable); ok {
			for key, field := range vm.Pairs(table) {
				if name, ok := key.(lua.LString); ok {
					own[string(name)] = Known(field)
				} else if index, ok := vm.ToBits(key); ok {
					own[int(index)] = Known(field)
				}
			}
		}
		maps.Copy(own, all) // a nearer table hides the fields of this one
		all, value = own, n.VM.L.GetMetaField(value, "__index")
		if value.Type() != lua.LTTable {
			break
		}
	}
	return all
}
