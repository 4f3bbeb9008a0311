package scope

import (
	godwarf "debug/dwarf"
	"testing"
)

func TestAbstractTargets(t *testing.T) {
	origin := abstract(variable("v", "long", "", label("v")))
	pointer := all(copyOf("origin"), variable("p", "pointer", "implicit_pointer v"))
	kept := child(godwarf.TagVariable, copyOf("v"), located("reg bx"))
	nested := func(f *Frame) string {
		f.locating++
		return evaluate(f, "*p")
	}
	runCases(t, []testCase{
		{name: "kept in this copy", by: gccO2, unit: origin, fn: all(pointer, kept), at: "body", line: 2, ask: nested, want: "%bx"},
		{name: "left out", by: gccO2, unit: origin, fn: pointer, at: "body", line: 2, ask: nested, want: "absent: did not keep it"},
	})
}

func TestSignsOfConstants(t *testing.T) {
	runCases(t, []testCase{
		{name: "fixed size", by: gccO2, fn: variable("x", "int128", "", fixed(godwarf.AttrConstValue, formData1, ".byte 255")), at: "body", line: 2, want: "255, 0"},
		{name: "signed", by: gccO2, fn: variable("x", "int128", "", number(godwarf.AttrConstValue, -2)), at: "body", line: 2, want: "-2, -1"},
	})
}
