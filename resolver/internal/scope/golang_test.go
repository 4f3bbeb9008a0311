package scope

import (
	godwarf "debug/dwarf"
	"testing"

	"probescript/internal/arch"
)

func goResult(name, typ, where string) part {
	return param(name, typ, where, flag(godwarf.AttrVarParam))
}

func TestGoArgumentsAtTheEntry(t *testing.T) {
	fn := all(param("a", "pair", ""), param("x", "long", ""), goResult("r", "long", "reg ax"))
	runCases(t, []testCase{
		{name: "argument", by: goRelease(22), fn: fn, want: "%cx"},
		{name: "result", by: goRelease(22), fn: fn, expr: "r", want: "absent: it is a result"},
		{name: "past the entry", by: goRelease(22), fn: fn, at: "body", line: 2, want: "absent: did not keep it"},
		{name: "unknown release", by: goRelease(99), fn: fn, want: "absent: this release of Go"},
	})
}

func TestCapturedVariables(t *testing.T) {
	x := variable("x", "long", "body..end: reg bx", number(attrClosureOffset, 8))
	runCases(t, []testCase{
		{name: "entry", by: goRelease(23), fn: x, want: "[%dx+8]"},
		{name: "arm64", cpu: arch.ARM64, by: goRelease(23), fn: variable("x", "long", "", number(attrClosureOffset, 8)), want: "[%x26+8]"},
		{name: "body", by: goRelease(23), fn: x, at: "body", line: 2, want: "%bx"},
	})
}

func TestPartialGoValues(t *testing.T) {
	const partial, both = "absent: only a part", "reg ax, piece 8, reg bx, piece 8"
	cases := []testCase{
		{name: "both pieces", fn: variable("x", "pair", "f..end: "+both), want: "%ax, %bx"},
		{name: "without its padding", fn: variable("x", "padded", "f..end: reg ax, piece 1, reg bx, piece 8"), expr: "x.b", want: "%bx"},
		{name: "two pieces of three", fn: variable("x", "big", "f..end: "+both), want: partial},
		{name: "never split", fn: variable("x", "pair", "f..end: fbreg -24"), want: partial},
		{name: "once in one register", fn: variable("x", "pair", "f..body: reg ax; body..end: "+both), want: partial},
		{name: "always in memory", fn: variable("x", "pair", "fbreg -24"), want: "[%sp-16]"},
	}
	for i := range cases {
		cases[i].by, cases[i].at, cases[i].line = goRelease(22), "body", 2
	}
	runCases(t, cases)
}

func TestRepeatedPieces(t *testing.T) {
	x := param("x", "pair", "f..end: fbreg 0, piece 8, fbreg 0, piece 8, fbreg 8, piece 8, fbreg 8, piece 8")
	runCases(t, []testCase{
		{name: "Go 1.17", by: goRelease(17), fn: x, at: "body", line: 2, want: "[%sp+8], [%sp+16]"},
		{name: "Go 1.18", by: goRelease(18), fn: x, at: "body", line: 2, want: "absent: only a part"},
	})
}
