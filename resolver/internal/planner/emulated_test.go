package planner

import (
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// alternatives shows the cheaper instruction that the site's first point offers, and its first capture there.
func alternatives(b built) string {
	move := b.sites[0].Points[0].UserCode().Cheaper
	if move == nil {
		return "none"
	}
	text := b.Label(move.Address)
	for _, c := range move.Plan.Captures {
		if r, ok := c.From.(plan.Reg); ok {
			text += " " + b.CPU.RegName(arch.Reg(r))
		}
	}
	return text
}

func TestPreferringAnEmulatedInstruction(t *testing.T) {
	check(t, "unit gcc", alternatives, []row{
		{"the next push", "f", "A", `
			func f 1; mov %edi, %eax; A: push %rbx; ret`},
		{"the entry is emulated already", "f", "none", `
			func f 1; push %rbp; A: push %rbx; ret`},
		{"a value has moved to another register", "f x", "A %ax", `
			func f 1 param=x; mov %rdi, %rax; xor %edi, %edi; A: call ext; ret`},
		{"a value is lost", "f x", "none", `
			func f 1 param=x; xor %edi, %edi; A: call ext; ret`},
		{"a load may fault", "f", "none", `
			func f 1; mov (%rdi), %eax; A: push %rbx; ret`},
		{"a jump leads there too", "f", "none", `
			func f 1; mov %edi, %eax; A: call ext; jne A; ret`},
		{"a jump through a register might", "f", "none", `
			func f 1; mov %edi, %eax; A: call ext; jmp *%rax`},
		{"assembly may be entered anywhere", "f", "none", `
			func f; mov %edi, %eax; A: push %rbx; ret`},
		{"but not right after an endbr", "f", "A", `
			func f; endbr64; A: push %rbx; ret`},
		{"a store to the stack, at an entry", "f", "A", `
			func f 1; mov %edi, -8(%rsp); A: call ext; ret`},
		{"a store to the stack, at a line", "t.c:3", "none", `
			func f 1; stmt 2:3; push %rbx; stmt 3:3; mov %edi, -8(%rsp); A: call ext; ret`},
		{"a copy of the stack needs the same stack pointer", "f $stack", "none", `
			func f 1; sub $8, %rsp; A: call ext; ret`},
		{"just within reach", "f", "A", `
			func f 1; .rept 12; mov %edi, %eax; .endr; A: push %rbx; ret`},
		{"too far", "f", "none", `
			func f 1; .rept 13; mov %edi, %eax; .endr; A: push %rbx; ret`},
	})
}
