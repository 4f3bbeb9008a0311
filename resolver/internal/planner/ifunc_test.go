package planner

import "testing"

func TestIFuncChoice(t *testing.T) {
	check(t, "link -shared; func one local; A: inc %eax; ret; func two local; B: inc %eax; ret", events, []row{
		{"the resolver is seen to return", "f", "B", `
			func f ifunc; lea one(%rip), %rax; lea two(%rip), %rdx; cmove %rdx, %rax; C: ret
			hits C ax=B, A, B`},
		{"it has not been seen yet", "f", "A, B", `
			func f ifunc; lea one(%rip), %rax; lea two(%rip), %rdx; cmove %rdx, %rax; C: ret
			hits A, B`},
		{"the GOT has the choice", "f", "A", `
			func f ifunc local; lea one(%rip), %rax; lea two(%rip), %rdx; cmove %rdx, %rax; ret; func g; jmp f@PLT
			hits A memory=A, B memory=A`},
	})
	check(t, "link -shared; .p2align 1; func one local; A: ret; func two local; B: ret", events, []row{
		{"two are a byte apart", "f", "B", `
			func f ifunc; lea one(%rip), %rax; lea two(%rip), %rdx; cmove %rdx, %rax; C: ret
			hits C ax=B, A, B`},
	})
}
