package scope

import (
	"strings"
	"testing"

	"probescript/internal/arch"
)

const notYetStored = "absent: has yet to put it"

func TestPrologueEmulation(t *testing.T) {
	x := param("x", "long", "fbreg -24")
	runCases(t, []testCase{
		{name: "entry", by: gccO0, code: framed, fn: x, want: "%di"},
		{name: "inside the prologue", by: gccO0, code: framed, fn: x, at: "pushed", line: 1, want: "%di"},
		{name: "body", by: gccO0, code: framed, fn: x, at: "body", line: 2, want: "[%bp-8]"},
		{name: "another convention", by: gccO0, code: strings.Replace(framed, "%rdi", "%r10", 1), fn: x, want: "%r10"},
		{name: "never stored", by: gccO0, code: framed, fn: param("x", "long", "fbreg -32"), want: notYetStored},
	})
}

func TestLateLocationLists(t *testing.T) {
	const code = "mov %rdi, %rbx; body: .loc 1 2 3; nop; ret"
	x := param("x", "long", "body..end: reg bx")
	runCases(t, []testCase{
		{name: "clang", by: clangO2, code: code, fn: x, want: "%di"},
		{name: "gcc", by: gccO2, code: code, fn: x, want: "absent: did not keep it here"},
	})
}

func TestLandingPads(t *testing.T) {
	const rest = "; second: nop; body: .loc 1 2 3; ret"
	x := param("x", "long", "second..body: reg di")
	runCases(t, []testCase{
		{name: "endbr64", by: clangO2, code: "endbr64" + rest, fn: x, want: "%di"},
		{name: "bti", cpu: arch.ARM64, by: clangO2, code: "hint 34" + rest, fn: param("x", "long", "second..body: reg x0"), want: "%x0"},
		{name: "another instruction", by: clangO2, code: "inc %rdi" + rest, fn: x, want: "absent: did not keep it here"},
	})
}

func TestRegistersLoadedLate(t *testing.T) {
	const code = "mov 8(%rsp), %rax; ret"
	runCases(t, []testCase{
		{name: "loaded", by: clangO2, code: code, fn: param("x", "long", "reg ax"), want: notYetStored},
		{name: "untouched", by: clangO2, code: code, fn: param("x", "long", "reg di"), want: "%di"},
	})
}

func TestUntrackedRegisters(t *testing.T) {
	const code = "mov %rdi, %rbx; mov %rdi, %rsi; ret"
	runCases(t, []testCase{
		{name: "moved to a saved register", by: gccO2, code: code, fn: param("x", "long", "reg bx"), want: "%di"},
		{name: "its address is moved", by: gccO2, code: code, fn: param("x", "long", "breg bx 0"), want: "[%di]"},
		{name: "moved to an argument register", by: gccO2, code: code, fn: param("x", "long", "reg si"), want: notYetStored},
		{name: "never set", by: gccO2, code: code, fn: param("x", "long", "reg r12"), want: notYetStored},
		{name: "left where it came", by: gccO2, code: code, fn: param("x", "long", "reg di"), want: "%di"},
	})
}

func TestDeadParameterStores(t *testing.T) {
	x := all(param("x", "long", "fbreg -16"), param("y", "long", "reg si"))
	const halves = "mov %edi, -8(%rsp); movl $5, -4(%rsp); ret"
	runCases(t, []testCase{
		{name: "the argument", by: gccO2, code: "mov %rdi, -8(%rsp); ret", fn: x, want: "%di"},
		{name: "another parameter", by: gccO2, code: "mov %rsi, -8(%rsp); ret", fn: x, want: notYetStored},
		{name: "a sum", by: gccO2, code: "lea 1(%rdi), %rax; mov %rax, -8(%rsp); ret", fn: x, want: notYetStored},
		{name: "a constant member", by: gccO2, symbol: "f.isra.0", code: halves, fn: param("x", "small", "fbreg -16"), expr: "x.b", want: "absent: replaces it"},
	})
}

func TestRealignedFrames(t *testing.T) {
	const code = "push %rbp; mov %rsp, %rbp; and $-32, %rsp; mov %rdi, (%rsp); body: .loc 1 2 3; nop; ret"
	runCases(t, []testCase{
		{name: "stored", by: gccO0, code: code, fn: param("x", "long", "breg sp 0"), want: "%di"},
		{name: "never stored", by: gccO0, code: code, fn: param("x", "long", "breg sp 8"), want: notYetStored},
	})
}
