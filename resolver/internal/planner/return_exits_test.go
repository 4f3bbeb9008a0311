package planner

import "testing"

func TestProbingEachRet(t *testing.T) {
	check(t, "", events, []row{
		{"either ret", "f%return", "B 1, C 2", `
			func f; A: je C; B: ret; C: ret
			hits A, B ax=1, A zf, C ax=2`},
		{"a call that began before the probe", "f%return", "none", `
			func f; A: inc %eax; B: ret
			hits B`},
		{"recursion", "f%return %di $arg1", "B 2 2 20, B 1 1 10", `
			func f; A: call f; B: ret
			hits A di=1, A sp=-8 di=2, B sp=-8 ax=20, B ax=10`},
		{"no ret", "f%return", "error: it never returns", `
			func f; ud2`},
	})
}

func TestWhatIsAnExit(t *testing.T) {
	check(t, "", bounds, []row{
		{"a jump through a table is no tail call", "f%return", "B C", `
			func f; A: jmp *table(,%rdi,8); B: ret; C: ret; .section .rodata; table: .quad B, C; .text
			func g; call f; D: ret`},
		{"nor is an indirect jump with a frame", "f%return", "B", `
			func f; push %rbx; .cfi_def_cfa_offset 16; jmp *%rax; B: ret; func g; call f; D: ret`},
		{"the ret of a retpoline is an indirect jump", "f%return", "C", `
			func f; A: mov %rax, (%rsp); B: ret; func g; call f; C: ret`},
	})
}

func TestKernelReturnProbeOption(t *testing.T) {
	check(t, "", events, []row{
		{"the callee pops its arguments", "f%return uretprobe", "A returned 7", `
			func f; A: inc %eax; ret $8
			hits A, A returned sp=16 ax=7`},
	})
}
