package sites

import "testing"

func TestIFuncTargets(t *testing.T) {
	check(t, "link -shared; func one local; A: ret; func two local; B: ret", flagging("may choose the same code"), []row{
		{"addresses in the resolver", "f", "A, B", `
			func f ifunc; lea one(%rip), %rax; lea two(%rip), %rdx; cmove %rdx, %rax; ret`},
		{"a table", "f", "A, B", `
			func f ifunc; lea table(%rip), %rax; mov (%rax,%rdi,8), %rax; ret
			.data; .type table, @object; table: .quad one, 7, two; .size table, 24; .text`},
		{"a helper of a helper", "f", "A", `
			func f ifunc; jmp pick; func pick local; call deep; ret; func deep local; lea one(%rip), %rax; jmp deeper
			func deeper local; lea two(%rip), %rax; ret`},
		{"a pointer in a variable", "f", "B", `
			func f ifunc; mov C(%rip), %rax; ret; .data; C: .quad two; .text`},
		{"an address inside a function", "f", "A", `
			func f ifunc; lea one(%rip), %rax; lea C(%rip), %rdx; ret; func g local; inc %eax; C: ret`},
		{"no address at all", "f", "error: were not found", `
			func f ifunc; mov %rdi, %rax; ret`},
		{"another resolver chooses the same", "f", "A!", `
			func f ifunc; lea one(%rip), %rax; ret; func g ifunc; lea one(%rip), %rax; ret`},
	})
}

func TestIFuncChoice(t *testing.T) {
	check(t, "link -shared; func one local; ret; func two local; ret", bounds, []row{
		{"the file has a slot for it", "f", "exact, exact", `
			func f ifunc local; lea one(%rip), %rax; lea two(%rip), %rdx; ret; func g; jmp f@PLT`},
		{"under a glob, shared code counts once", "f*", "shared; f2 unseen", `
			func f1 ifunc; lea one(%rip), %rax; ret; func f2 ifunc; lea one(%rip), %rax; ret`},
		{"it has none", "f", "shared, shared", `
			func f ifunc; lea one(%rip), %rax; lea two(%rip), %rdx; ret`},
	})
}
