package scope

import (
	godwarf "debug/dwarf"
	"testing"

	"probescript/internal/arch"
)

// framed is a function without optimization that stores its first argument at CFA-24.
const framed = `push %rbp; .cfi_def_cfa_offset 16; pushed: mov %rsp, %rbp; .cfi_def_cfa_register 6; mov %rdi, -8(%rbp)
	body: .loc 1 2 3; nop; pop %rbp; .cfi_def_cfa 7, 8; exit: ret`

// lagging is a function for arm64 whose call frame information is wrong at the labels prologue and exit.
const lagging = "sub sp, sp, #32; prologue: str x0, [sp, #8]; .cfi_def_cfa_offset 32; body: .loc 1 2 3; nop; add sp, sp, #32; exit: ret"

func TestRegisterFrameBases(t *testing.T) {
	const frameless = "sub $24, %rsp; .cfi_def_cfa_offset 32; body: .loc 1 2 3; nop; add $24, %rsp; .cfi_def_cfa_offset 8; exit: ret"
	byBP := all(computed(godwarf.AttrFrameBase, "reg bp"), variable("x", "long", "fbreg -8"))
	bySP := all(computed(godwarf.AttrFrameBase, "reg sp"), variable("x", "long", "fbreg 8"))
	runCases(t, []testCase{
		{name: "frame pointer in the body", by: clangO0, code: framed, fn: byBP, at: "body", line: 2, want: "[%bp-8]"},
		{name: "frame pointer after the epilogue", by: clangO0, code: framed, fn: byBP, at: "exit", line: 2, want: "[%sp-16]"},
		{name: "stack pointer in the body", by: clangO2, code: frameless, fn: bySP, at: "body", line: 2, want: "[%sp+8]"},
		{name: "stack pointer after the epilogue", by: clangO2, code: frameless, fn: bySP, at: "exit", line: 2, want: "[%sp-16]"},
	})
}

func TestLaggingCallFrameInformation(t *testing.T) {
	runCases(t, []testCase{
		{name: "prologue", cpu: arch.ARM64, by: clangO2, code: lagging, at: "prologue", expr: "$frame", want: "%sp+32"},
		{name: "epilogue", cpu: arch.ARM64, by: clangO2, code: lagging, at: "exit", expr: "$frame", want: "%sp"},
		{name: "gcc is trusted", cpu: arch.ARM64, by: gccO2, code: lagging, at: "exit", expr: "$frame", want: "%sp+32"},
	})
}

func TestPartialFrames(t *testing.T) {
	x := variable("x", "long", "breg sp 8")
	runCases(t, []testCase{
		{name: "body", cpu: arch.ARM64, by: clangO2, code: lagging, fn: x, at: "body", line: 2, want: "[%sp+8]"},
		{name: "epilogue", cpu: arch.ARM64, by: clangO2, code: lagging, fn: x, at: "exit", line: 2, want: "[%sp-24]"},
		{name: "gcc is trusted", cpu: arch.ARM64, by: gccO2, code: lagging, fn: x, at: "exit", line: 2, want: "[%sp+8]"},
	})
}
