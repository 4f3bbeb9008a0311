package lua

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/bound"
	"probescript/internal/value"
	"probescript/lua/internal/vm"
)

func signed(n int64) value.Value    { return value.Value{Kind: value.KindInt, Bits: uint64(n)} }
func unsigned(n uint64) value.Value { return value.Value{Kind: value.KindUint, Bits: n} }
func text(s string) value.Value     { return value.Value{Kind: value.KindString, Text: s} }

func boolean(b bool) value.Value {
	if b {
		return value.Value{Kind: value.KindBool, Bits: 1}
	}
	return value.Value{Kind: value.KindBool}
}

func textOrNil(s string) value.Value {
	if s == "" {
		return value.Value{}
	}
	return text(s)
}

func lineOrNil(line int) value.Value {
	if line == 0 {
		return value.Value{}
	}
	return signed(int64(line))
}

func member(name string, v value.Value) value.Member { return value.Member{Name: name, Value: v} }

func record(members ...value.Member) value.Value {
	return value.Value{Kind: value.KindStruct, Members: members}
}

// withBound is record, with the member bound unless b is exact.
func withBound(b bound.Bound, members ...value.Member) value.Value {
	if b.Kind != bound.Exact {
		members = append(members, member("bound", text(b.Kind.String())))
	}
	return record(members...)
}

// toLua converts a value of the traced program.
func (s *session) toLua(v value.Value) lua.LValue {
	if v.Stack != nil {
		return s.stackTable(v)
	}
	if v.Kind == value.KindStruct || v.Kind == value.KindList {
		return s.tracedTable(&origin{Value: v})
	}
	return scalar(v)
}

// scalar converts a value that has no parts. It gives nil for one that has.
func scalar(v value.Value) lua.LValue {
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

// origin is the value that a table was made from. It remembers what a table cannot hold: which numbers are pointers,
// and which members are absent or cut short, and why.
type origin struct {
	value.Value
	site *site // if the table stands for one
	// layout, if it is set, prints the table as it then is, in place of the usual braces.
	layout func(value.Value) string
}

// tracedTable makes a plain table, whose metatable prints it and holds its origin as the first item.
func (s *session) tracedTable(from *origin) *lua.LTable {
	L := s.vm.L
	table := L.CreateTable(len(from.Items), len(from.Members))
	for i, item := range from.Items {
		table.RawSetInt(i+1, s.toLua(item))
	}
	for _, m := range from.Members {
		table.RawSetString(m.Name, s.toLua(m.Value))
	}
	meta := L.CreateTable(1, 1)
	meta.RawSetInt(1, &lua.LUserData{Value: from, Env: L.Env, Metatable: lua.LNil})
	meta.RawSetString("__tostring", s.tableToString)
	table.Metatable = meta
	return table
}

// originOf returns the origin of a table that tracedTable made, and nil for any other value.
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
	if name, ok := key.(lua.LString); ok {
		if i := slices.IndexFunc(v.Members, func(m value.Member) bool { return m.Name == string(name) }); i >= 0 {
			return v.Members[i].Value, true
		}
	} else if i, ok := vm.ToBits(key); ok && i-1 < uint64(len(v.Items)) {
		return v.Items[i-1], true
	}
	return value.Value{}, false
}
