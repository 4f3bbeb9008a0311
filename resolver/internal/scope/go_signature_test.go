package scope

import (
	godwarf "debug/dwarf"
	"strings"
	"testing"
)

const afterUnlisted = "absent: after parameters that the debug information leaves out"

// areaOf returns an argument area of this size, whose parameters are not counted.
func areaOf(size int64) goArgumentArea { return goArgumentArea{size: size, measured: true} }

// goResults is the question of where a Go function has its results, and of which types they are.
func goResults(f *Frame) string {
	var results []string
	for _, x := range f.GoResults() {
		results = append(results, describe(f, x)+" "+x.Type.String())
	}
	return strings.Join(results, " | ")
}

func TestUnlistedGoParameters(t *testing.T) {
	x := param("x", "long", "")
	runCases(t, []testCase{
		{name: "fills the area", by: goRelease(21), fn: x, area: areaOf(8), want: "%ax"},
		{name: "room for another", by: goRelease(21), fn: x, area: areaOf(16), want: afterUnlisted},
		{name: "room for another, but described", by: goRelease(21), fn: param("x", "long", "f..end: reg bx"), area: areaOf(16), want: "%bx"},
		{name: "by position", by: goRelease(21), fn: x, area: areaOf(16), expr: "$arg1", want: "absent: capture it by name"},
		{name: "by position, all listed", by: goRelease(22), fn: x, area: areaOf(8), expr: "$arg1", want: "%ax"},
	})
}

func TestBlanksInPadding(t *testing.T) {
	x := param("x", "int", "")
	runCases(t, []testCase{
		{name: "padding", by: goRelease(21), fn: x, area: areaOf(8), want: afterUnlisted},
		{name: "counted", by: goRelease(21), fn: x, area: goArgumentArea{size: 8, params: 1, measured: true, counted: true}, want: "%ax"},
		{name: "blanks are listed", by: goRelease(22), fn: x, area: areaOf(8), want: "%ax"},
	})
}

func TestDuplicateResults(t *testing.T) {
	twice := func(name string) part { return all(goResult(name, "long", ""), goResult(name, "long", "")) }
	runCases(t, []testCase{
		{name: "named", by: goRelease(22), fn: twice("r"), ask: goResults, want: "%ax long"},
		{name: "blank", by: goRelease(22), fn: twice("_"), ask: goResults, want: "%ax long | %bx long"},
	})
}

func TestGenericDictionaries(t *testing.T) {
	generic := func(name string) part { return all(named(name), param("x", "long", "")) }
	runCases(t, []testCase{
		{name: "function", by: goRelease(21), fn: generic("main.f[go.shape.int]"), area: areaOf(16), want: "%bx"},
		{name: "receiver", by: goRelease(21), fn: generic("main.T[go.shape.int].f"), area: areaOf(16), want: "%ax"},
		{name: "receiver in Go 1.19", by: goRelease(19), fn: generic("main.T[go.shape.int].f"), area: areaOf(16), want: "%bx"},
		{name: "closure", by: goRelease(21), fn: generic("main.f[go.shape.int].func1"), area: areaOf(8), want: "%ax"},
	})
}

func TestShiftedResults(t *testing.T) {
	// An array goes on the stack. In the last three cases, 16 bytes of unlisted parameters lie below it.
	array := func(where string) part { return all(param("x", "long", ""), goResult("r", "twoLongs", where)) }
	runCases(t, []testCase{
		{name: "all on the stack", by: goRelease(16), fn: goResult("r", "long", ""), area: areaOf(24), ask: goResults, want: "[%sp+24] long"},
		{name: "nothing unlisted", by: goRelease(21), fn: array(""), area: areaOf(24), ask: goResults, want: "[%sp+8] long[2]"},
		{name: "described", by: goRelease(21), fn: array("fbreg 16"), area: areaOf(40), ask: goResults, want: "[%sp+24] long[2]"},
		{name: "below the spills", by: goRelease(21), code: growsStack("mov %rax, 40(%rsp)"), fn: array(""), area: areaOf(40), ask: goResults, want: "[%sp+24] long[2]"},
		{name: "no evidence", by: goRelease(21), fn: array(""), area: areaOf(40), ask: goResults, want: afterUnlisted},
	})
}

func TestRangeOverFuncResults(t *testing.T) {
	body := child(godwarf.TagSubprogram, named("main.f-range1"), between("g", "last"))
	runCases(t, []testCase{
		{name: "named", by: goRelease(23), unit: body, fn: goResult("r", "long", ""), ask: goResults, want: "absent: ranges over an iterator"},
		{name: "unnamed is listed", by: goRelease(23), unit: body, fn: goResult("~r0", "long", ""), ask: goResults, want: "%ax long"},
		{name: "no such loop", by: goRelease(23), fn: goResult("r", "long", ""), ask: goResults, want: "%ax long"},
	})
}
