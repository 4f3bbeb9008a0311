package scope

import (
	"fmt"
	"testing"

	"probescript/internal/arch"
	"probescript/resolver/internal/loc"
)

func TestStructReturnFlags(t *testing.T) {
	const ambiguous = "absent: does not show which"
	inRegisters := gccO2
	inRegisters.producer += " -freg-struct-return"
	runCases(t, []testCase{
		{name: "i386, pops the pointer", cpu: arch.I386, by: clangO2, code: "ret $4", fn: typed("small"), ask: result, want: "[%ax]"},
		{name: "i386, does not", cpu: arch.I386, by: clangO2, fn: typed("small"), ask: result, want: ambiguous},
		{name: "i386, too large for registers", cpu: arch.I386, by: clangO2, fn: typed("big"), ask: result, want: "[%ax]"},
		{name: "i386, local to LLVM", cpu: arch.I386, by: clangO2, local: true, fn: typed("big"), ask: result, want: ambiguous},
		{name: "i386, recorded flags", cpu: arch.I386, by: gccO2, fn: typed("small"), ask: result, want: "[%ax]"},
		{name: "i386, the flag", cpu: arch.I386, by: inRegisters, fn: typed("small"), ask: result, want: ambiguous},
		{name: "arm64, reads x8", cpu: arch.ARM64, by: unknownClang, code: "str xzr, [x8]; ret", fn: typed("big"), ask: result, want: "[%x8]"},
		{name: "arm64, does not", cpu: arch.ARM64, by: unknownClang, fn: typed("big"), ask: result, want: ambiguous},
		{name: "arm64, known compiler", cpu: arch.ARM64, by: clangO2, fn: typed("big"), ask: result, want: "[%x8]"},
		{name: "arm64, ignores x8", cpu: arch.ARM64, by: unknownClang, fn: typed("pair"), ask: result, want: "%x0, %x1"},
		{name: "arm64, small but reads x8", cpu: arch.ARM64, by: unknownClang, code: "str xzr, [x8]; ret", fn: typed("pair"), ask: result, want: ambiguous},
		{name: "arm, known compiler", cpu: arch.ARM, by: gccO2, code: "bx lr", fn: typed("pair"), ask: result, want: "[%r0]"},
		{name: "arm, unknown compiler", cpu: arch.ARM, by: unknownClang, code: "bx lr", fn: typed("pair"), ask: result, want: ambiguous},
	})
}

func TestZeroWidthBitFields(t *testing.T) {
	runCases(t, []testCase{
		{name: "no sign of one", cpu: arch.ARM64, by: clangO2, fn: typed("doubles"), ask: result, want: "%v0, %v1"},
		{name: "a caller reads x0", cpu: arch.ARM64, by: clangO2, other: "bl f; str x0, [sp]; ret", fn: typed("doubles"), ask: result, want: "absent: does not show which"},
	})
}

func TestSoftFloats(t *testing.T) {
	lacks := func(f *Frame) string { return fmt.Sprint(f.LacksVectors(loc.Register(f.CPU(), f.CPU().Go.FirstFloat))) }
	runCases(t, []testCase{
		{name: "no evidence", by: clangO2, ask: lacks, want: "true"},
		{name: "an instruction", by: clangO2, code: "addsd %xmm0, %xmm0; ret", ask: lacks, want: "false"},
		{name: "a parameter", by: clangO2, fn: param("x", "double", "reg xmm0"), ask: lacks, want: "false"},
		{name: "a caller", by: clangO2, other: "call f; movsd %xmm0, (%rbx); ret", ask: lacks, want: "false"},
		{name: "recorded flags", by: gccO2, ask: lacks, want: "false"},
	})
}
