package scope

import (
	godwarf "debug/dwarf"
	"testing"
)

func TestRecursionTurnedIntoALoop(t *testing.T) {
	const stale = "absent: starts over by a jump"
	cases := []testCase{
		{name: "one location", fn: param("x", "long", "f..end: reg di"), want: stale},
		{name: "constant", fn: param("x", "long", "", number(godwarf.AttrConstValue, 1)), want: stale},
		{name: "from an entry value", fn: variable("x", "long", "entry di, stack_value"), want: stale},
		{name: "new location at the restart", fn: param("x", "long", "f..body: reg di; body..end: reg si"), want: "%si"},
		{name: "local", fn: variable("x", "long", "f..end: reg di"), want: "%di"},
	}
	for i := range cases {
		cases[i].by, cases[i].at, cases[i].line, cases[i].restart = gccO2, "body", 2, "body"
	}
	runCases(t, cases)
}

func TestMissingDereference(t *testing.T) {
	const address = "breg sp 8, stack_value"
	runCases(t, []testCase{
		{name: "integer", by: clangO2, fn: variable("x", "long", address), at: "body", line: 2, want: "absent: address of its stack slot"},
		{name: "pointer", by: clangO2, fn: variable("x", "pointer", address), at: "body", line: 2, want: "%sp+8"},
		{name: "with the load", by: clangO2, fn: variable("x", "long", "breg sp 8, deref, stack_value"), at: "body", line: 2, want: "[%sp+8]"},
		{name: "gcc", by: gccO2, fn: variable("x", "long", address), at: "body", line: 2, want: "%sp+8"},
	})
}

func TestDelayedStores(t *testing.T) {
	const code = "nop; marker: .loc 1 2 3; .loc 1 2 3 is_stmt 0; nop; mov %rdi, -8(%rsp); stored: nop; later: ret"
	runCases(t, []testCase{
		{name: "ends at the store", by: gccO2, code: code, fn: variable("x", "long", "marker..stored: breg sp -8"), at: "marker", line: 2, want: notYetStored},
		{name: "goes on", by: gccO2, code: code, fn: variable("x", "long", "marker..later: breg sp -8"), at: "marker", line: 2, want: "[%sp-8]"},
		{name: "another slot", by: gccO2, code: code, fn: variable("x", "long", "marker..stored: breg sp -16"), at: "marker", line: 2, want: "[%sp-16]"},
	})
}

func TestInterleavedLines(t *testing.T) {
	const assigned = "absent: mixed this line"
	cases := []testCase{
		{name: "moved", fn: variable("x", "long", "f..moved: reg di; moved..end: reg bx"), want: "%di"},
		{name: "new value", fn: variable("x", "long", "f..moved: reg si; moved..end: reg bx"), want: assigned},
		{name: "new value after the range", fn: variable("x", "long", "f..exit: reg si; exit..end: reg bx"), want: "%si"},
		{name: "register overwritten", fn: variable("x", "long", "f..end: reg bx"), want: assigned},
	}
	for i := range cases {
		cases[i].by, cases[i].code = clangO2, "nop; first: mov %rdi, %rbx; moved: nop; settled: nop; exit: ret"
		cases[i].at, cases[i].line, cases[i].mixed = "first", 2, [2]string{"first", "settled"}
	}
	runCases(t, cases)
}
