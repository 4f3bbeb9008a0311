package lua

import (
	"probescript/internal/bound"
	"probescript/internal/value"
)

// These functions build the values that builtins return and that the outputs print.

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
