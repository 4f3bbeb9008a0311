package lua

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/lua/internal/vm"
)

func signed(n int64) plan.Value    { return plan.Value{Kind: plan.KindInt, Bits: uint64(n)} }
func unsigned(n uint64) plan.Value { return plan.Value{Kind: plan.KindUint, Bits: n} }
func text(s string) plan.Value     { return plan.Value{Kind: plan.KindString, Text: s} }

func boolean(b bool) plan.Value {
	if b {
		return plan.Value{Kind: plan.KindBool, Bits: 1}
	}
	return plan.Value{Kind: plan.KindBool}
}

func textOrNil(s string) plan.Value {
	if s == "" {
		return plan.Value{}
	}
	return text(s)
}

func lineOrNil(line int) plan.Value {
	if line == 0 {
		return plan.Value{}
	}
	return signed(int64(line))
}

func member(name string, v plan.Value) plan.Member { return plan.Member{Name: name, Value: v} }

func record(members ...plan.Member) plan.Value {
	return plan.Value{Kind: plan.KindStruct, Members: members}
}

// withBound is record, with the member bound unless b is exact.
func withBound(b bound.Bound, members ...plan.Member) plan.Value {
	if b.Kind != bound.Exact {
		members = append(members, member("bound", text(b.Kind.String())))
	}
	return record(members...)
}

// toLua converts a value of the traced program.
func (s *session) toLua(v plan.Value) lua.LValue {
	if v.Stack != nil {
		return s.stackTable(v)
	}
	if v.Kind == plan.KindStruct || v.Kind == plan.KindList {
		return s.tracedTable(&origin{Value: v})
	}
	return scalar(v)
}

// scalar converts a value that has no parts. It gives nil for one that has.
func scalar(v plan.Value) lua.LValue {
	switch v.Kind {
	case plan.KindInt:
		return vm.Int(int64(v.Bits))
	case plan.KindUint, plan.KindPointer:
		return vm.Uint(v.Bits)
	case plan.KindFloat:
		return vm.Float(math.Float64frombits(v.Bits))
	case plan.KindBool:
		return lua.LBool(v.Bits != 0)
	case plan.KindString, plan.KindEnum:
		return lua.LString(v.Text)
	default:
		return lua.LNil
	}
}

// origin is the value that a table was made from. It remembers what a table cannot hold: which numbers are pointers,
// and which members are absent or cut short, and why.
type origin struct {
	plan.Value
	site *site // if the table stands for one
	// layout, if it is set, prints the table as it then is, in place of the usual braces.
	layout func(plan.Value) string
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
func part(v plan.Value, key lua.LValue) (plan.Value, bool) {
	if name, ok := key.(lua.LString); ok {
		if i := slices.IndexFunc(v.Members, func(m plan.Member) bool { return m.Name == string(name) }); i >= 0 {
			return v.Members[i].Value, true
		}
	} else if i, ok := vm.ToBits(key); ok && i-1 < uint64(len(v.Items)) {
		return v.Items[i-1], true
	}
	return plan.Value{}, false
}
