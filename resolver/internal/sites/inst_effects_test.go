package sites

import "testing"

func TestAnchoringAtSideEffects(t *testing.T) {
	check(t, "unit clang", flagging("has no call or store"), []row{
		{"arithmetic hoisted above a branch", "t.c:12", "B", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 11:3; je C; loc 12:5; B: call ext; loc 13:1; C: ret`},
		{"a store", "t.c:12", "B", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 11:3; je C; loc 12:5; B: mov %edi, (%rsi); loc 13:1; C: ret`},
		{"a tail call", "t.c:12", "B", `
			func f 10; inc %eax; loc 12:9; A: inc %edi; loc 11:3; je C; loc 12:5; B: jmp ext; loc 13:1; C: ret`},
		{"a spill is no side effect", "t.c:12", "A!", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 11:3; je C; loc 12:5; B: mov %edi, (%rsp); loc 13:1; C: ret`},
		{"the line's own branch may skip the call", "t.c:11", "A", `
			func f 10; push %rbp; loc 11:7; A: test %edi, %edi; je C; B: call ext; loc 13:1; C: ret`},
		{"a store sunk out of the loop", "t.c:12", "A", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 11:3; jne A; loc 12:5; B: mov %edi, (%rsi); loc 14:1; ret`},
	})
}

func TestTailMerging(t *testing.T) {
	check(t, "unit clang", flagging("has no call or store"), []row{
		{"the arguments stand for the merged call", "t.c:12", "B", `
			func f 10; push %rbp; loc 12:9; A: inc %esi; loc 11:3; je C; loc 12:5; B: mov $1, %edi; loc 0; D: call ext; loc 15:1; ret
			loc 14:5; C: mov $2, %edi; jmp D`},
		{"the call has a line of its own", "t.c:12", "B!", `
			func f 10; push %rbp; loc 12:5; B: mov $1, %edi; loc 13:3; call ext; ret`},
		{"the call is just within reach", "t.c:12", "B", `
			func f 10; push %rbp; loc 12:5; B: mov $1, %edi; loc 0; .fill 15, 1, 0xf8; call ext; ret`},
		{"the call is too far", "t.c:12", "B!", `
			func f 10; push %rbp; loc 12:5; B: mov $1, %edi; loc 0; .fill 16, 1, 0xf8; call ext; ret`},
	})
}
