package planner

import "testing"

func TestResultByCallingConvention(t *testing.T) {
	check(t, "", events, []row{
		{"an int", "f%return", "B -1", `
			unit gcc; func f 1 returns=int; A: inc %eax; B: ret
			hits A, B ax=0xffffffff`},
		{"nothing", "f%return", "B", `
			unit gcc; func f 1; A: inc %eax; B: ret
			hits A, B ax=7`},
		{"two words", "f%return", "B {1 2}", `
			unit gcc; func f 1 returns=pair; A: mov $1, %eax; mov $2, %edx; B: ret
			hits A, B ax=1 dx=2`},
		{"in memory, whose address comes back", "f%return", "B {3 3 3}", `
			unit gcc; func f 1 returns=triple; A: mov %rdi, %rax; mov %rsi, (%rdi); B: ret
			hits A, B ax=0x5000 memory=3`},
		{"in memory, and LLVM sees all the callers", "f%return", "B {3 3 3}", `
			unit clang; func f 1 local returns=triple; A: mov %rsi, (%rdi); B: ret; func g 5; call f; ret
			hits A di=0x5000, B memory=3`},
		{"an inlined call has no convention", "g%return", "B nil", `
			unit g++; decl g 1 inlined virtual returns=long
			func f 10 returns=long; inc %eax; inline g 11; stmt 1:5; stmt 2:3; A: call ext; end; stmt 12:3; B: inc %eax; ret
			hits A, B ax=7`},
		{"a raw word without DWARF", "f%return", "B 7", `
			func f; A: inc %eax; B: ret
			hits A, B ax=7`},
		{"but not of a clone", "f%return", "B nil", `
			func f.isra.0; A: inc %eax; B: ret
			hits A, B ax=7`},
	})
}

func TestDeadReturnValues(t *testing.T) {
	check(t, "", results, []row{
		{"no caller reads it", "f%return", "nil", `
			unit clang; func f 1 local returns=long; ret; func g 5; call f; xor %eax, %eax; ret`},
		{"a caller reads it", "f%return", "readable", `
			unit clang; func f 1 local returns=long; ret; func g 5; call f; mov %rax, (%rbx); ret`},
		{"a global caller returns it", "f%return", "readable", `
			unit clang; func f 1 local returns=long; ret; func g 5 returns=long; call f; ret`},
		{"a caller without a result only leaves it there", "f%return", "nil", `
			unit clang; func f 1 local returns=long; ret; func g 5; call f; ret`},
		{"a local caller returns it to one that reads it", "f%return", "readable", `
			unit clang; func f 1 local returns=long; ret; func g 5 local returns=long; jmp f; func h 9; call g; mov %rax, (%rbx); ret`},
		{"a local caller returns it to one that does not", "f%return", "nil", `
			unit clang; func f 1 local returns=long; ret; func g 5 local returns=long; jmp f; func h 9; call g; xor %eax, %eax; ret`},
		{"the function is global", "f%return", "readable", `
			unit clang; func f 1 returns=long; ret; func g 5; call f; xor %eax, %eax; ret`},
		{"its address is taken", "f%return", "readable", `
			unit clang; func f 1 local returns=long; ret; func g 5; call f; lea f(%rip), %rax; ret`},
		{"gcc keeps the result of the function itself", "f%return", "readable", `
			unit gcc; func f 1 local returns=long; ret; func g 5; call f; xor %eax, %eax; ret`},
		{"but not of a clone", "f%return", "nil", `
			unit gcc; decl f 1 returns=long; func f.isra.0 local of=f; ret; func g 5; call f.isra.0; xor %eax, %eax; ret`},
		{"half of a struct is read", "f%return", "nil", `
			unit clang; func f 1 local returns=pair; mov $1, %eax; mov $2, %edx; ret; func g 5; call f; mov %rax, (%rbx); xor %edx, %edx; ret`},
		{"a struct with a convention of its own", "f%return", "nil", `
			unit clang++; func f 1 nocall returns=pair; mov $1, %eax; mov $2, %edx; ret`},
	})
}
