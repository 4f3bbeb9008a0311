package scope

import "testing"

func TestStatedConventions(t *testing.T) {
	returning := func(typ string, convention int) part { return all(typed(typ), withConvention(convention)) }
	runCases(t, []testCase{
		{name: "System V", by: clangO2, fn: returning("pair", ccNormal), ask: result, want: "%ax, %dx"},
		{name: "ms_abi", by: clangO2, fn: returning("pair", ccWin64), ask: result, want: "[%ax]"},
		{name: "vectorcall, scalar", by: clangO2, fn: returning("long", ccVectorcall), ask: result, want: "%ax"},
		{name: "vectorcall, in memory", by: clangO2, fn: returning("big", ccVectorcall), ask: result, want: "[%ax]"},
		{name: "vectorcall, in registers", by: clangO2, fn: returning("pair", ccVectorcall), ask: result, want: "absent: convention of its own"},
	})
}

func TestDeadResults(t *testing.T) {
	fn := all(typed("pair"), withConvention(ccNoCall))
	runCases(t, []testCase{
		{name: "all read", by: clangO2, fn: fn, other: "call f; mov %rax, (%rbx); mov %rdx, 8(%rbx); ret", ask: result, want: "%ax, %dx"},
		{name: "half read", by: clangO2, fn: fn, other: "call f; mov %rax, (%rbx); xor %edx, %edx; ret", ask: result, want: "absent: no caller uses all"},
	})
}

func TestConventionByElimination(t *testing.T) {
	const ambiguous = "absent: does not show which"
	// An unknown compiler may return a pair in registers or in memory. After a jump, any register may be read.
	pair := func(parts ...part) part { return all(typed("pair"), all(parts...)) }
	runCases(t, []testCase{
		{name: "no evidence", by: unknownClang, code: "jmp g", fn: pair(), ask: result, want: ambiguous},
		{name: "ignores the pointer", by: unknownClang, fn: pair(), ask: result, want: "%ax, %dx"},
		{name: "reads an idle register", by: unknownClang, code: "movq $0, (%rdi); ret", fn: pair(), ask: result, want: "[%di]"},
		{name: "parameter in the first register", by: unknownClang, code: "jmp g", fn: pair(param("x", "long", "f..end: reg di")), ask: result, want: "%ax, %dx"},
		{name: "parameter in the second register", by: unknownClang, code: "jmp g", fn: pair(param("x", "long", "f..end: reg si")), ask: result, want: "[%di]"},
		{name: "a struct about to be moved is no evidence", by: gccO2, fn: pair(param("x", "pair", "reg r8, piece 8, reg r9, piece 8")), ask: result, want: "%ax, %dx"},
		// For gcc, an unnamed bit-field in the gap would send the first half to %rax.
		{name: "gap", by: gccO2, fn: typed("gapped"), ask: result, want: ambiguous},
		{name: "gap, sets xmm1", by: gccO2, code: "movsd 8(%rsp), %xmm1; ret", fn: typed("gapped"), ask: result, want: "%xmm0, %xmm1"},
		{name: "gap, sets rax", by: gccO2, code: "mov $1, %eax; ret", fn: typed("gapped"), ask: result, want: "%ax, %xmm0"},
	})
}
