package sites

import "testing"

func TestLandings(t *testing.T) {
	const framed = "func f; push %rbp; mov %rsp, %rbp; .cfi_def_cfa %rbp, 16; "
	const none = "error: it has no longjmp"
	check(t, "", labels, []row{
		{"a longjmp", "%unwind", "A", `func f; mov 48(%rdi), %r8; A: mov %r8, %rsp; jmp *56(%rdi)`},
		{"the compiler's longjmp", "%unwind", "A", framed + `mov 8(%rdi), %rax; mov (%rdi), %rbp; A: mov 16(%rdi), %rsp; jmp *%rax`},
		{"the end of eh_return", "%unwind", "A", framed + `lea 8(%rbp,%rcx), %rcx; .cfi_def_cfa %rcx, 8; A: mov %rcx, %rsp; ret`},
		{"a switch of fibers", "%unwind", "A", `
			func f; mov %rsp, %rax; mov %rax, (%rdi); mov (%rsi), %rax; A: mov %rax, %rsp; test %edx, %edx; jz B; nop; B: pop %rbx; ret`},
		{"an exchange of stacks", "%unwind", "A", `func f; A: xchg %rdi, %rsp; ret`},
		{"alloca", "%unwind", none, framed + `mov %rsp, %rax; sub %rdi, %rax; mov %rax, %rsp; leave; ret`},
		{"alloca without a frame's description", "%unwind", none, `func f; sub %rdi, %rax; mov %rax, %rsp; leave; ret`},
		{"a computed goto after a block", "%unwind", none, framed + `mov %rbx, %rsp; test %eax, %eax; jz B; jmp *%rcx; B: leave; ret`},
		{"a saved stack pointer", "%unwind", none, `func f; mov %rsp, %rbx; call ext; mov %rbx, %rsp; ret`},
		{"an aligned frame", "%unwind", none, `func f; .cfi_def_cfa_register %rbx; mov %rbx, %rsp; jmp *%r11`},
		{"a call on another stack", "%unwind", none, `func f; mov %rdi, %rsp; call ext; ret`},
		{"bytes inside an instruction", "%unwind", none, `func f; mov $0xc3fc8948, %eax; ret`},
	})
}
