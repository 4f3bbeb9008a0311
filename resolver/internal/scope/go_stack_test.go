package scope

import "testing"

func TestGo116ParameterOrder(t *testing.T) {
	a := param("a", "char", "")
	runCases(t, []testCase{
		{name: "numbered results", by: goRelease(16), fn: all(a, goResult("~r2", "long", ""), goResult("~r1", "int", "")), area: areaOf(24), ask: goResults, want: "[%sp+16] int | [%sp+24] long"},
		{name: "named results, one empty", by: goRelease(16), fn: all(goResult("r", "long", ""), goResult("e", "empty", "")), area: areaOf(8), ask: goResults, want: "absent: order of the results"},
		{name: "escaped", by: goRelease(16), fn: all(param("n", "long", ""), param("&n", "pointer", ""), param("x", "long", "")), area: areaOf(16), want: "[%sp+16]"},
		{name: "counted by a result", by: goRelease(16), fn: all(a, param("x", "char", ""), goResult("~r2", "long", "")), area: areaOf(16), want: "[%sp+9]"},
		{name: "aligned but empty", by: goRelease(16), fn: all(a, param("e", "noLongs", ""), param("x", "char", ""), goResult("~r3", "long", "")), area: areaOf(24), want: afterUnlisted},
		{name: "by position, one empty", by: goRelease(16), fn: all(a, param("e", "empty", ""), goResult("~r2", "long", "")), area: areaOf(16), expr: "$arg1", want: "absent: capture it by name"},
	})
}

func TestStackOffsetsByElimination(t *testing.T) {
	// In each case one word of the area is unlisted.
	x := param("x", "long", "")
	runCases(t, []testCase{
		{name: "no evidence", by: goRelease(16), fn: x, area: areaOf(16), want: afterUnlisted},
		{name: "reads the first word", by: goRelease(16), code: "mov 8(%rsp), %rax; ret", fn: x, area: areaOf(16), want: "[%sp+8]"},
		{name: "reads the second word", by: goRelease(16), code: "mov 16(%rsp), %rax; ret", fn: x, area: areaOf(16), want: "[%sp+16]"},
		{name: "below a described one", by: goRelease(16), fn: all(x, param("y", "long", "fbreg 8")), area: areaOf(24), want: "[%sp+8]"},
		{name: "above a described one", by: goRelease(16), fn: all(param("y", "long", "fbreg 8"), x), area: areaOf(24), want: "[%sp+24]"},
	})
}
