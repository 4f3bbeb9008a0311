package unwind

import (
	"crypto/sha256"

	"probescript/internal/value"
)

func stackValue(path []*step, cut string) value.Value {
	stack, digest := value.Value{Kind: value.KindList}, sha256.New()
	for _, s := range path {
		stack.Items = append(stack.Items, s.values...)
		digest.Write(s.identity)
	}
	if cut != "" {
		stack.Why = value.Reason{Code: value.CodeTruncated, Sentence: cut}
		digest.Write([]byte(cut))
	}
	stack.Stack = (*value.StackID)(digest.Sum(nil))
	return stack
}

func frameValue(f value.Frame) value.Value {
	text := func(s string) value.Value {
		if s == "" {
			return value.Value{}
		}
		return value.Value{Kind: value.KindString, Text: s}
	}
	var line value.Value
	if f.Line != 0 {
		line = value.Value{Kind: value.KindInt, Bits: uint64(f.Line)}
	}
	return value.Value{Kind: value.KindStruct, Members: []value.Member{
		{Name: "func", Value: text(f.Func)},
		{Name: "file", Value: text(f.File)},
		{Name: "line", Value: line},
		{Name: "address", Value: value.Value{Kind: value.KindPointer, Bits: uint64(f.Address)}},
		{Name: "target", Value: text(f.Target)},
	}}
}
