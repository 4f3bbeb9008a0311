package sites

import "testing"

func TestSanitizerInstrumentation(t *testing.T) {
	check(t, "unit clang", flagging("has no call or store"), []row{
		{"a report", "t.c:11", "A!", `
			func f 10; push %rbp; loc 11:3; A: inc %eax; call __asan_report_load4; loc 12:1; ret
			func __asan_report_load4; ud2`},
		{"a store to shadow memory", "t.c:11", "A!", `
			func f 10; push %rbp; loc 11:3; A: inc %eax; movb $0, 0x7fff8000(%rax); loc 12:1; ret`},
		{"the epilogue that retires the frame", "t.c:11", "A!", `
			func f 10; push %rbp; loc 11:3; A: movq $0x45e0360e, (%rbx); movb $0, (%rax); loc 12:1; ret`},
		{"an ordinary store", "t.c:11", "A", `
			func f 10; push %rbp; loc 11:3; A: inc %eax; movb $0, 0x7000(%rax); loc 12:1; ret`},
	})
}
