package scope

import (
	godwarf "debug/dwarf"
	"testing"

	"probescript/internal/arch"
)

var unprototyped = attr(godwarf.AttrPrototyped, 0, nil)

func withConvention(convention int) part { return number(godwarf.AttrCalling, convention) }

func TestPromotedFloats(t *testing.T) {
	x := param("x", "float", "f..end: reg xmm0")
	runCases(t, []testCase{
		{name: "old style", by: gccO2, fn: all(unprototyped, x), want: "absent: without a prototype"},
		{name: "prototype", by: gccO2, fn: x, want: "%xmm0"},
		{name: "C++", by: gccO2.in(langCXX), fn: all(unprototyped, x), want: "%xmm0"},
	})
}

const savesXMM15 = "movaps %xmm15, -24(%rsp); body: .loc 1 2 3; nop; ret"

func TestHomeSlots(t *testing.T) {
	const unfilled = "absent: need not fill"
	x := param("x", "long", "fbreg 0")
	runCases(t, []testCase{
		{name: "ms_abi", by: gccO2, code: savesXMM15, fn: x, at: "body", line: 2, want: unfilled},
		{name: "contradicts System V", by: gccO2, fn: x, at: "body", line: 2, want: unfilled},
		{name: "seventh argument", by: gccO2, fn: all(longs(6), x), at: "body", line: 2, want: "[%sp+8]"},
		{name: "above the home slots", by: gccO2, code: savesXMM15, fn: param("x", "long", "fbreg 32"), at: "body", line: 2, want: "[%sp+40]"},
	})
}

func TestIndirectStackArguments(t *testing.T) {
	x := func(typ string) part { return param("x", typ, "fbreg 0") }
	cases := []testCase{
		{name: "clang", by: clangO2, fn: x("nontrivial"), want: "[[%sp+8]]"},
		{name: "unknown compiler", by: unknownClang, fn: x("nontrivial"), want: "absent: the value or a pointer"},
		{name: "gcc", by: gccO2, fn: all(longs(6), x("nontrivial")), want: "[%sp+8]"},
		{name: "plain struct", by: clangO2, fn: x("big"), want: "[%sp+8]"},
		{name: "ms_abi", by: clangO2, fn: all(withConvention(ccWin64), x("pair")), want: "[[%sp+8]]"},
		{name: "vectorcall", by: clangO2, fn: all(withConvention(ccVectorcall), x("pair")), want: "absent: convention of its own"},
	}
	for i := range cases {
		cases[i].at, cases[i].line = "body", 2
	}
	runCases(t, cases)
}

func TestSplitParameters(t *testing.T) {
	const later, laterARM64 = "reg r8, piece 8, reg r9, piece 8", "reg x4, piece 8, reg x5, piece 8"
	runCases(t, []testCase{
		{name: "one member described", by: clangO2, fn: param("x", "small", "f..end: reg di, piece 4"), want: "%di"},
		{name: "about to be moved", by: gccO2, fn: param("x", "pair", later), want: "%di, %si"},
		{name: "whole, in a list", by: gccO2, fn: param("x", "pair", "f..end: "+later), want: "%r8, %r9"},
		{name: "past the entry", by: gccO2, fn: param("x", "pair", later), at: "body", line: 2, want: "%r8, %r9"},
		{name: "arm64", cpu: arch.ARM64, by: gccO2, fn: param("x", "pair", laterARM64), want: "%x0, %x1"},
		{name: "arm64, contradicted", cpu: arch.ARM64, by: gccO2, fn: all(param("x", "pair", laterARM64), param("y", "long", "f..end: reg x7")), want: "%x4, %x5"},
	})
}

func TestUnusedArgumentRegisters(t *testing.T) {
	const usesSI = "mov %rsi, (%rdi); ret"
	x := param("x", "pair", "f..end: reg di, piece 8")
	callee := child(godwarf.TagSubprogram, named("g"), between("g", "last"))
	runCases(t, []testCase{
		{name: "ignored", by: clangO2, fn: x, want: "%di, (absent)"},
		{name: "read", by: clangO2, code: usesSI, fn: x, want: "%di, %si"},
		{name: "read by a callee", by: clangO2, code: "jmp g", other: usesSI, unit: callee, fn: x, want: "%di, %si"},
		{name: "ignored by a callee", by: clangO2, code: "jmp g", other: "ret", unit: callee, fn: x, want: "%di, (absent)"},
		{name: "gcc", by: gccO2, fn: x, want: "%di, %si"},
	})
}

func TestUndescribedParameters(t *testing.T) {
	const usesDI = "movq $0, (%rdi); ret"
	x := param("x", "long", "")
	runCases(t, []testCase{
		{name: "used", by: clangO2, code: usesDI, fn: x, want: "%di"},
		{name: "unused", by: clangO2, fn: x, want: "absent: did not keep"},
		{name: "no prototype", by: clangO2, code: usesDI, fn: all(unprototyped, x), want: "absent: did not keep"},
		{name: "gcc", by: gccO2, code: usesDI, fn: x, want: "absent: did not keep"},
	})
}
