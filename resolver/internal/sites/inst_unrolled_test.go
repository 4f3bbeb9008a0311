package sites

import "testing"

func TestLoopUnrolling(t *testing.T) {
	check(t, "unit clang", flagging("repeated the code"), []row{
		{"the same call twice", "t.c:12", "A, B!", `
			func f 10; push %rbp; loc 12:5; A: call ext; B: call ext; loc 13:1; ret`},
		{"calls at two columns", "t.c:12", "A", `
			func f 10; push %rbp; loc 12:5; A: call ext; loc 12:15; B: call ext; loc 13:1; ret`},
		{"calls of two functions", "t.c:12", "A", `
			func f 10; push %rbp; loc 12:5; A: call ext; B: call ext2; loc 13:1; ret`},
		{"no columns", "t.c:12", "A", `
			func f 10; push %rbp; loc 12; A: call ext; B: call ext; loc 13:1; ret`},
		{"copies on separate paths", "t.c:12", "A, B", `
			func f 10; je B; loc 12:5; A: call ext; ret; B: call ext; ret`},
		{"the last copy was tail-merged", "t.c:12", "A, B!", `
			func f 10; push %rbp; loc 12:5; A: call ext; loc 12:9; B: mov $1, %edi; loc 0; call ext; loc 13:1; ret`},
		{"the same store twice", "t.c:12", "A, B!", `
			func f 10; push %rbp; loc 12:5; A: mov %eax, (%rdi); B: mov %eax, (%rdi); loc 13:1; ret`},
		{"stores with a call in between", "t.c:12", "A, B!", `
			func f 10; push %rbp; loc 12:5; A: mov %eax, (%rbx); loc 13:5; call ext; loc 12:5; B: mov %eax, 4(%rbx); loc 14:1; ret`},
		{"a macro", "t.c:2", "A", `
			func f 1; push %rbp; loc 2:4; A: call ext; B: call ext; loc 3:1; ret
			source
			void f(void) {
			TWICE(ext());
			}`},
		{"a function with a name in lower case", "t.c:2", "A, B!", `
			func f 1; push %rbp; loc 2:4; A: call ext; B: call ext; loc 3:1; ret
			source
			void f(void) { for (int i = 0; i < 2; i++)
			ext();
			}`},
		{"the callee's own loop", "g", "A!", `
			decl g 1 inlined
			func f 10; push %rbp; inline g 11; loc 2:5; A: call ext; B: call ext; end; loc 13:1; ret`},
		{"the caller's loop, with a call of its own", "g", "A, B!", `
			decl g 1 inlined
			func f 10; push %rbp; inline g 11; loc 2:5; A: call ext; end; loc 12:5; call ext2; inline g 11; loc 2:5; B: call ext; end; loc 13:1; ret`},
	})
}

func TestWideStore(t *testing.T) {
	check(t, "unit clang", flagging("one wide store"), []row{
		{"adjacent stores count once", "t.c:12", "A!", `
			func f 10; push %rbp; loc 12:5; A: mov %rax, (%rdi); B: mov %rdx, 8(%rdi); loc 13:1; ret`},
		{"a single store", "t.c:12", "A", `
			func f 10; push %rbp; loc 12:5; A: mov %rax, (%rdi); loc 13:1; ret`},
	})
}
