package sites

import "testing"

func TestFirstInstructionReached(t *testing.T) {
	check(t, "", labels, []row{
		{"a line in two pieces", "t.c:11", "A", `
			unit gcc -O0; func f 10; push %rbp; stmt 11:3; A: inc %eax; stmt 12:3; inc %eax; stmt 11:9; B: inc %eax; ret`},
		{"a piece on each branch", "t.c:12", "A, B", `
			unit gcc -O0; func f 10; stmt 11:3; je B; stmt 12:3; A: inc %eax; ret; B: dec %eax; ret`},
		{"a loop with another line", "t.c:11", "A", `
			unit gcc -O0; func f 10; push %rbp; stmt 11:3; A: inc %eax; stmt 12:3; B: jne A; ret`},
		{"a loop within the line", "t.c:11", "A unless from B", `
			unit gcc -O0; func f 10; push %rbp; stmt 11:3; A: inc %eax; B: jne A; stmt 12:3; ret`},
		{"padding and line 0 are not other code", "t.c:11", "A unless from B", `
			unit clang; func f 10; push %rbp; loc 11:3; A: call ext; loc 12:3; nop; loc 0; inc %eax; loc 11:3; B: jne A; loc 12:3; ret`},
		{"a nop is a statement without optimization", "t.c:11", "A", `
			unit gcc -O0; func f 10; push %rbp; stmt 11:3; A: nop; stmt 12:3; ret`},
		{"and padding with it", "t.c:11", "B", `
			unit clang; func f 10; push %rbp; loc 11:3; A: nop; loc 12:3; call ext; loc 11:3; B: inc %eax; loc 13:1; ret`},
		{"Go flags the instruction that begins a statement", "t.c:11", "B", `
			unit go; func main.f 10; push %rbp; loc 11; A: inc %eax; stmt 11; B: nop; stmt 12; ret`},
		{"a call inlined at the line belongs to it", "t.c:11", "A", `
			unit clang; decl g 1 inlined; func f 10; push %rbp; inline g 11; loc 2:3; A: call ext; end; loc 11:3; B: call ext2; ret`},
		{"each inlined copy has its own passes", "t.c:2", "A, B", `
			unit gcc -O0; decl g 1 inlined; func f 10; push %rbp; inline g 11; stmt 2:3; A: inc %eax; end; inline g 12; B: inc %eax; end; stmt 13:1; ret`},
		{"Go's call of morestack does not end a pass", "t.c:10", "A unless from C", `
			unit go; func main.f 10; A: cmp 16(%r14), %rsp; jbe B; stmt 11; ret; loc 12; B: call ext; C: jmp A`},
	})
}

func TestInlinedCallsByRange(t *testing.T) {
	check(t, "unit clang; decl g 1 inlined", labels, []row{
		{"two ranges are one call", "g", "A", `
			func f 10; push %rbp; inline g 11; loc 2:3; A: call ext; end; loc 11:3; inc %eax; inline g 11; loc 3:3; B: call ext; end; ret`},
		{"line 0 starts no call", "g", "B", `
			func f 10; push %rbp; inline g 11; loc 0; A: inc %eax; loc 2:3; B: call ext; end; ret`},
		{"unless there is nothing else", "g", "A", `
			func f 10; push %rbp; inline g 11; loc 0; A: inc %eax; end; ret`},
		{"the callee's loop holds the caller's arithmetic", "g", "A unless from B", `
			func f 10; push %rbp; inline g 11; loc 2:3; A: call ext; end; loc 12:3; inc %ebx; inline g 11; loc 3:3; B: jne A; end; ret`},
		{"the caller's loop has its branch", "g", "A", `
			func f 10; push %rbp; inline g 11; loc 2:3; A: call ext; end; loc 12:3; B: jne A; ret`},
		{"or its store", "g", "A", `
			func f 10; push %rbp; inline g 11; loc 2:3; A: call ext; end; loc 12:3; mov %eax, (%rbx); inline g 11; loc 3:3; B: jne A; end; ret`},
	})
}

func TestExceptionCleanups(t *testing.T) {
	check(t, "unit clang++", labels, []row{
		{"the landing pad repeats the line", "t.c:11", "A", `
			func f 10; push %rbp; loc 11:3; A: call ext; pop %rbp; ret; B: call ext; ud2`},
		{"the line has nothing else", "t.c:12", "B", `
			func f 10; push %rbp; loc 11:3; A: call ext; pop %rbp; ret; loc 12:3; B: call ext; ud2`},
	})
}
