package scope

import (
	"testing"

	"probescript/internal/arch"
)

func TestLateBoundParameters(t *testing.T) {
	const twoStatements = ".loc 1 1 1; .loc 1 2 3; .loc 1 3 3; nop; ret"
	runCases(t, []testCase{
		{name: "at the first statement", by: gccO2, code: twoStatements, fn: param("x", "long", "f@1..end: reg di"), want: "%di"},
		{name: "at the second statement", by: gccO2, code: twoStatements, fn: param("x", "long", "f@2..end: reg di"), want: "absent: did not keep it here"},
		{name: "with no statement", by: gccO2, code: ".loc 1 1 1; .loc 1 1 2 is_stmt 0; nop; ret", fn: param("x", "long", "f@1..end: reg di"), want: "%di"},
		{name: "not for a line", by: gccO2, code: twoStatements, fn: param("x", "long", "f@1..end: reg di"), line: 1, want: "absent: did not keep it here"},
	})
}

func TestViewsBeforePadding(t *testing.T) {
	code := func(padding string) string {
		return "inc %eax; pad: " + padding + "; loop: .loc 1 2 3; .loc 1 3 3; dec %ecx; jne loop; ret"
	}
	x := variable("x", "long", "f..pad@1: reg di; pad@1..end: reg si")
	runCases(t, []testCase{
		{name: "before the view", by: gccO2, code: code("nop; nop"), fn: x, at: "loop", line: 2, want: "%di"},
		{name: "from the view on", by: gccO2, code: code("nop; nop"), fn: x, at: "loop", line: 3, view: 1, want: "%si"},
		{name: "not padding", by: gccO2, code: code("inc %eax"), fn: x, at: "loop", line: 2, want: "%si"},
	})
}

func TestPatchableEntries(t *testing.T) {
	const code = "nop; nop; described: .loc 1 1 1; add x1, x1, x1; next: ret"
	runCases(t, []testCase{
		{name: "first instruction", cpu: arch.ARM64, by: gccO2, code: code, fn: all(between("described", "end"), param("x", "long", "described..end: reg x0")), want: "%x0"},
		{name: "second instruction", cpu: arch.ARM64, by: gccO2, code: code, fn: all(between("described", "end"), param("x", "long", "next..end: reg x0")), want: "absent: did not keep it here"},
	})
}
