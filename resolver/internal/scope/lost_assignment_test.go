package scope

import "testing"

func TestStaleEntryValues(t *testing.T) {
	x := param("x", "long", "f..changed: reg di; changed..join: reg bx; join..end: entry di, stack_value")
	const rest = "; changed: nop; join: nop; ret"
	runCases(t, []testCase{
		{name: "after an assignment", by: gccO2, code: "lea 1(%rdi), %rbx" + rest, fn: x, at: "join", line: 2, want: "absent: may have been assigned since"},
		{name: "after a move", by: gccO2, code: "mov %rdi, %rbx" + rest, fn: x, at: "join", line: 2, want: "(saved at entry)"},
		{name: "on another path", by: gccO2, code: "je join; lea 1(%rdi), %rbx; changed: ret; join: nop; ret", fn: x, at: "join", line: 2, want: "(saved at entry)"},
	})
}

func TestEliminatedAssignments(t *testing.T) {
	const (
		lost = "absent: left that assignment out"
		// Line 2 has code, and line 3 has none.
		code   = "nop; .loc 1 2 3; nop; body: .loc 1 4 3; nop; ret"
		stores = "nop; .loc 1 2 3; movq $1, x(%rip); body: .loc 1 4 3; movq $2, x(%rip); ret"
	)
	asPassed, global := param("x", "long", "f..end: reg di"), variable("x", "long", "addr x")
	cases := []testCase{
		{name: "entry value", code: code, fn: param("x", "long", "entry di, stack_value"), assignedAt: 2, want: lost},
		{name: "as passed, line without code", code: code, fn: asPassed, assignedAt: 3, want: lost},
		{name: "as passed, line with code", code: code, fn: asPassed, assignedAt: 2, want: "%di"},
		{name: "new location", code: code, fn: param("x", "long", "body..end: reg bx"), assignedAt: 3, want: "%bx"},
		{name: "global, dead store", code: stores, unit: global, assignedAt: 3, want: lost},
		{name: "global, line with a store", code: stores, unit: global, assignedAt: 2, want: "[x]"},
		{name: "global, no later store", code: code, unit: global, assignedAt: 3, want: "[x]"},
	}
	for i := range cases {
		cases[i].by, cases[i].data, cases[i].at, cases[i].line = gccO2, object("x", 8), "body", 4
	}
	runCases(t, cases)
}
