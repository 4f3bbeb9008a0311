package scope

import (
	godwarf "debug/dwarf"
	"testing"
)

func abstract(parts ...part) part {
	return child(godwarf.TagSubprogram, label("origin"), all(parts...))
}

func TestParameterPacks(t *testing.T) {
	fn := all(param("a", "long", "reg di"), child(tagGNUParameterPack, param("b", "long", "reg si")))
	runCases(t, []testCase{
		{name: "listed", by: gccO2, fn: fn, expr: "$params", want: "a b"},
		{name: "counted", by: gccO2, fn: fn, expr: "$arg2", want: "%si"},
	})
}

func TestOmittedVariables(t *testing.T) {
	origin := abstract(param("a", "long", ""), param("b", "long", "", label("b")))
	onlyB := all(copyOf("origin"), child(godwarf.TagFormalParameter, copyOf("b"), located("reg di")))
	runCases(t, []testCase{
		{name: "listed", by: gccO2, unit: origin, fn: onlyB, expr: "$params", want: "a b"},
		{name: "left out", by: gccO2, unit: origin, fn: onlyB, expr: "$arg1", want: "absent: did not keep it"},
		{name: "kept", by: gccO2, unit: origin, fn: onlyB, expr: "$arg2", want: "%di"},
	})
}

func TestGoParameterLists(t *testing.T) {
	afterBlank := all(copyOf("origin"), param("_", "long", ""), child(godwarf.TagFormalParameter, copyOf("b")))
	runCases(t, []testCase{
		{name: "result", by: goRelease(22), fn: all(param("a", "long", ""), goResult("r", "long", "")), expr: "$params", want: "a"},
		{name: "dictionary", by: goRelease(22), fn: all(param(".dict", "long", ""), param("a", "long", "")), expr: "$arg1", want: "%bx"},
		{name: "blank", by: goRelease(22), unit: abstract(param("b", "long", "", label("b"))), fn: afterBlank, expr: "$params", want: "arg1 b"},
	})
}

func TestEscapedVariables(t *testing.T) {
	fn := variable("&x", "pointer", "reg ax")
	runCases(t, []testCase{
		{name: "value", by: goRelease(22), fn: fn, at: "body", line: 2, want: "[%ax]"},
		{name: "name", by: goRelease(22), fn: fn, at: "body", line: 2, expr: "$vars", want: "x"},
	})
}

func TestShadowing(t *testing.T) {
	twice := func(end string) part {
		return all(variable("x", "long", "reg bx"), block("line3", end, variable("x", "long", "reg cx", declaredAt(3))))
	}
	runCases(t, []testCase{
		{name: "in the block", by: gccO2, code: ifStatement, fn: twice("line5"), at: "line4", line: 4, want: "%cx"},
		{name: "likely in the block", by: gccO2, code: ifStatement, fn: twice("line5"), at: "line6", line: 6, want: "%cx"},
		{name: "after the block", by: gccO2, code: ifStatement, fn: twice("line5"), at: "line7", line: 7, want: "%bx"},
		{name: "only in its range", by: gccO2, code: ifStatement, fn: twice("line8"), at: "line7", line: 7, want: "%bx"},
	})
}

func TestDroppedBlocks(t *testing.T) {
	origin := abstract(variable("x", "long", "", label("outer")), child(godwarf.TagLexDwarfBlock, variable("x", "long", "", declaredAt(3))))
	fn := all(copyOf("origin"), child(godwarf.TagVariable, copyOf("outer"), located("reg bx")))
	runCases(t, []testCase{
		{name: "before it", by: clangO2, code: ifStatement, unit: origin, fn: fn, at: "line2", line: 2, want: "%bx"},
		{name: "in it", by: clangO2, code: ifStatement, unit: origin, fn: fn, at: "line4", line: 4, want: "absent: did not keep it"},
		{name: "in it, with markers", by: gccO2, code: ifStatement, unit: origin, fn: fn, at: "line4", line: 4, want: "absent: did not keep it"},
		{name: "after it, with markers", by: gccO2, code: ifStatement, unit: origin, fn: fn, at: "line7", line: 7, want: "%bx"},
	})
}

func TestDeclarationLines(t *testing.T) {
	x := func(typ, where string) part { return variable("x", typ, where, declaredAt(3)) }
	const notYet = "absent: no value until line 3"
	runCases(t, []testCase{
		{name: "before", by: gccO2, code: ifStatement, fn: x("long", "f..end: reg bx"), at: "line2", line: 2, want: notYet},
		{name: "on the line", by: gccO2, code: ifStatement, fn: x("long", "fbreg -24"), at: "line3", line: 3, want: notYet},
		{name: "after", by: gccO2, code: ifStatement, fn: x("long", "fbreg -24"), at: "line4", line: 4, want: "[%sp-16]"},
		{name: "list has begun", by: gccO2, code: ifStatement, fn: x("long", "line3..end: reg bx"), at: "line3", line: 3, want: "%bx"},
		{name: "struct being built", by: gccO2, code: ifStatement, fn: x("big", "f..end: breg di 0"), at: "line3", line: 3, want: notYet},
	})
}

func TestUnnamedParameters(t *testing.T) {
	two := func(first, second string, more ...part) part {
		return all(param(first, "long", ""), param(second, "long", "", more...))
	}
	runCases(t, []testCase{
		{name: "no name", by: gccO2, fn: two("", "b"), expr: "$params", want: "arg1 b"},
		{name: "Go", by: goRelease(22), fn: two("_", "~p1"), expr: "$params", want: "arg1 arg2"},
		{name: "one name twice", by: clangO2, fn: two("args", "args"), expr: "$params", want: "args arg2"},
		{name: "artificial", by: gccO2, fn: two("a", "", flag(godwarf.AttrArtificial)), expr: "$params", want: "a"},
	})
}
