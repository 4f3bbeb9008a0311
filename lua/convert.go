package lua

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
	"probescript/lua/internal/scalar"
	"probescript/lua/internal/vm"
)

// converter turns the traced program's values into Lua's. describe.go turns them back.
type converter struct {
	L        *lua.LState
	vm       *vm.VM
	toString *lua.LFunction // the __tostring of its tables
	stacks   stackTables
	printing int // the calls of toString in progress
}

func (c *converter) init(machine *vm.VM, bind binder) {
	c.vm, c.L, c.toString = machine, bind.L, bind.function(builtin{"__tostring", many, c.tableToString})
}

// toLua converts a value of the traced program.
func (c *converter) toLua(v value.Value) lua.LValue {
	if v.Stack != nil {
		return c.stacks.table(*v.Stack, func() *lua.LTable { return c.stackTable(v) })
	}
	if v.HasParts() {
		return c.table(&origin{Value: v})
	}
	return scalar.ToLua(v)
}

// origin is the value that a table was made from. It remembers what a table cannot hold: which numbers are pointers,
// and which members are absent or cut short, and why.
type origin struct {
	value.Value
	site *site // if the table stands for one
	// layout, if it is set, prints the table, with any changes that the script has made, in place of the usual braces.
	layout func(value.Value) string
}

// table makes a plain table, whose metatable prints it and holds its origin as the first item.
func (c *converter) table(from *origin) *lua.LTable {
	L := c.L
	var table *lua.LTable
	if from.Kind == value.KindMap {
		table = L.CreateTable(0, len(from.Items)/2)
		for key, item := range from.Entries() {
			c.vm.RawSet(table, scalar.ToLua(key), c.toLua(item))
		}
	} else {
		table = L.CreateTable(len(from.Items), len(from.Members))
		for i, item := range from.Items {
			table.RawSetInt(i+1, c.toLua(item))
		}
	}
	for _, m := range from.Members {
		table.RawSetString(m.Name, c.toLua(m.Value))
	}
	return c.withOrigin(table, from)
}

func (c *converter) withOrigin(table *lua.LTable, from *origin) *lua.LTable {
	L := c.L
	meta := L.CreateTable(1, 1)
	meta.RawSetInt(1, &lua.LUserData{Value: from, Env: L.Env, Metatable: lua.LNil})
	meta.RawSetString("__tostring", c.toString)
	table.Metatable = meta
	return table
}

func (c *converter) emptyList() *lua.LTable {
	return c.table(&origin{Value: value.Value{Kind: value.KindList}})
}

// siteList returns sites as resolve() gives them, and attach() takes them.
func (c *converter) siteList(sites []*site) *lua.LTable {
	list := c.emptyList()
	for _, site := range sites {
		list.Append(c.table(&origin{Value: site.value(), site: site}))
	}
	return list
}

// originOf returns the origin of a table that a converter made, and nil for any other value.
func originOf(value lua.LValue) *origin {
	if table, ok := value.(*lua.LTable); ok {
		if meta, ok := table.Metatable.(*lua.LTable); ok {
			from, _ := held[*origin](meta.RawGetInt(1))
			return from
		}
	}
	return nil
}

// part returns the member or the item of v that a Lua key names.
func part(v value.Value, key lua.LValue) (value.Value, bool) {
	if v.Kind == value.KindMap {
		for own, item := range v.Entries() {
			if scalar.ToLua(own) == key {
				return item, true
			}
		}
	} else if name, ok := key.(lua.LString); ok {
		if i := slices.IndexFunc(v.Members, func(m value.Member) bool { return m.Name == string(name) }); i >= 0 {
			return v.Members[i].Value, true
		}
	} else if i, ok := vm.ToBits(key); ok && i-1 < uint64(len(v.Items)) {
		return v.Items[i-1], true
	}
	return value.Value{}, false
}
