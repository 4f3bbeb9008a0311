package scope

import (
	"fmt"
	"testing"

	"probescript/internal/arch"
)

func TestHiddenResultPointers(t *testing.T) {
	takes := func(f *Frame) string {
		if takes, shown := f.TakesResultPointer(); shown {
			return fmt.Sprint(takes)
		}
		return "not shown"
	}
	const storesThroughDI = "mov %rsi, (%rdi); ret"
	runCases(t, []testCase{
		{name: "parameter in the first register", by: rustc, code: storesThroughDI, fn: param("x", "long", "f..end: reg di"), ask: takes, want: "false"},
		{name: "parameter in the second", by: rustc, code: storesThroughDI, fn: all(param("x", "long", "f..end: reg si"), longs(1)), ask: takes, want: "true"},
		{name: "no parameter", by: rustc, code: storesThroughDI, ask: takes, want: "true"},
		{name: "parameter not described", by: rustc, code: storesThroughDI, fn: longs(1), ask: takes, want: "not shown"},
		{name: "register not read", by: rustc, ask: takes, want: "not shown"},
		{name: "arm64 reads x8", cpu: arch.ARM64, by: rustc, code: "str x0, [x8]; ret", ask: takes, want: "true"},
		{name: "arm64 does not", cpu: arch.ARM64, by: rustc, ask: takes, want: "not shown"},
	})
}

func TestRustOrExternC(t *testing.T) {
	const value, pointer = "[%sp+8]", "[[%sp+8]]"
	x := param("x", "big", "fbreg 0")
	unknownRustc := rustc
	unknownRustc.producer = "clang LLVM (rustc version 2.0.0)"
	after := func(instruction string) string { return instruction + "; body: .loc 1 2 3; ret" }
	cases := []testCase{
		{name: "registers left", by: rustc, fn: all(longs(5), x), want: value},
		{name: "no evidence", by: rustc, code: after("mov 8(%rsp), %rax"), fn: all(longs(6), x), want: `absent: extern "C"`},
		{name: "narrow load", by: rustc, code: after("mov 8(%rsp), %eax"), fn: all(longs(6), x), want: value},
		{name: "load past a pointer", by: rustc, code: after("mov 24(%rsp), %rax"), fn: all(longs(6), x), want: value},
		{name: "overlaps the next", by: rustc, fn: all(longs(6), x, param("y", "long", "f..end: fbreg 8")), want: pointer},
		{name: "another is behind a register", by: rustc, fn: all(param("y", "big", "f..end: breg di 0"), longs(5), x), want: pointer},
		{name: "two scalars", by: rustc, fn: all(longs(6), param("x", "pair", "fbreg 0")), want: value},
		{name: "arm64", cpu: arch.ARM64, by: rustc, fn: all(longs(8), x), want: "[[%sp]]"},
		{name: "unknown release", by: unknownRustc, fn: x, want: "absent: this release of rustc"},
	}
	for i := range cases {
		cases[i].at, cases[i].line = "body", 2
	}
	runCases(t, cases)
}
