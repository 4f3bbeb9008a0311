package unwind

import (
	"crypto/sha256"

	"probescript/internal/plan"
)

func stackValue(path []*step, cut string) plan.Value {
	stack, digest := plan.Value{Kind: plan.KindList}, sha256.New()
	for _, s := range path {
		stack.Items = append(stack.Items, s.values...)
		digest.Write(s.identity)
	}
	if cut != "" {
		stack.Why = plan.Reason{Code: plan.CodeTruncated, Sentence: cut}
		digest.Write([]byte(cut))
	}
	stack.Stack = (*plan.StackID)(digest.Sum(nil))
	return stack
}

func frameValue(f plan.Frame) plan.Value {
	text := func(s string) plan.Value {
		if s == "" {
			return plan.Value{}
		}
		return plan.Value{Kind: plan.KindString, Text: s}
	}
	var line plan.Value
	if f.Line != 0 {
		line = plan.Value{Kind: plan.KindInt, Bits: uint64(f.Line)}
	}
	return plan.Value{Kind: plan.KindStruct, Members: []plan.Member{
		{Name: "func", Value: text(f.Func)},
		{Name: "file", Value: text(f.File)},
		{Name: "line", Value: line},
		{Name: "address", Value: plan.Value{Kind: plan.KindPointer, Bits: uint64(f.Address)}},
		{Name: "target", Value: text(f.Target)},
	}}
}
