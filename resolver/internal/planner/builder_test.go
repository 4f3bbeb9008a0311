package planner

import "testing"

func TestMovingPastThePrologue(t *testing.T) {
	check(t, "unit gcc -O0", points, []row{
		{"the entry, while the prologue can be followed", "f x", "A", `
			func f 1 slot=-24; A: push %rbp; mov %rdi, -8(%rsp); stmt 2:3; B: inc %eax; pop %rbp; ret`},
		{"after a prologue that makes a call", "f x", "B", `
			func f 1 slot=-24; A: push %rbp; call ext; mov %rax, -8(%rsp); stmt 2:3; B: inc %eax; pop %rbp; ret`},
		{"a Go function's breakpoint follows its stack check", "main.f", "B", `
			unit go; func main.f 1; A: cmp 16(%r14), %rsp; jbe C; B: push %rbp; pop %rbp; ret; C: call ext; jmp A`},
		{"an address that the user gave stays", "f+0 x", "A", `
			func f 1 slot=-24; A: push %rbp; call ext; mov %rax, -8(%rsp); stmt 2:3; B: inc %eax; pop %rbp; ret`},
	})
}
