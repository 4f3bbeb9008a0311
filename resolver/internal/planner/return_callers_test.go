package planner

import "testing"

func TestWhereAnUnknownTailCallReturns(t *testing.T) {
	check(t, "link -shared", bounds, []row{
		{"all callers are known", "f%return", "B C", `
			func f local; inc %eax; A: jmp qsort@PLT; func g; call f; B: call f; C: ret`},
		{"through a caller's own tail call", "f%return", "B", `
			func f local; inc %eax; A: jmp qsort@PLT; func g local; jmp f; func h; call g; B: ret`},
		{"other files may call it", "f%return", "B at least", `
			func f; inc %eax; A: jmp qsort@PLT; func g; call f@PLT; B: ret`},
		{"its address is taken", "f%return", "B at least", `
			func f local; inc %eax; A: jmp qsort@PLT; func g; lea f(%rip), %rax; call *%rax; B: ret`},
		{"too many callers", "f%return", "A early unwinds about", `
			func f local; inc %eax; A: jmp qsort@PLT; func g; .rept 513; call f; .endr; ret`},
		{"too many callers of a retpoline", "f%return", "error: more than 512 callers", `
			func f local; mov %rax, (%rsp); ret; func g; .rept 513; call f; .endr; ret`},
		{"no callers at all", "f%return", "error: no call of it was found", `
			func f local; inc %eax; A: jmp qsort@PLT`},
	})
}

func TestReturnSeenInTheCaller(t *testing.T) {
	check(t, "link -shared", events, []row{
		{"at the return address", "f%return", "B 7", `
			func f local; A: inc %eax; jmp qsort@PLT; func g; call f; B: ret
			hits A, B sp=8 ax=7`},
		{"a ret has seen it already", "f%return", "C 7", `
			func f local; A: je C; jmp qsort@PLT; C: ret; func g; call f; B: ret
			hits A zf, C ax=7, B sp=8 ax=7`},
		{"a jump to the return address, after a call that was unwound", "f%return", "none", `
			func f local; A: inc %eax; jmp qsort@PLT; func g; D: je B; call f; B: ret
			hits A, D zf sp=8, B sp=8`},
		{"an indirect call of something else, after one that was unwound", "f%return", "none", `
			func f local; A: inc %eax; jmp qsort@PLT; func g; lea f(%rip), %rax; D: call *%rax; B: ret
			hits A, D sp=8, B sp=8`},
		{"with too many indirect calls, the jump serves for all but the direct ones", "f%return", "B 7, C nil", `
			func f local; A: inc %eax; C: jmp qsort@PLT
			func g; lea f(%rip), %rbx; .rept 129; call *%rbx; .endr; D: call f; B: ret
			hits A, C memory=B, B sp=8 ax=7, A, C memory=D`},
		{"a conditional tail call counts only if it is taken", "f%return", "D 7, C nil", `
			func f; A: inc %eax; C: jne qsort@PLT; D: ret
			hits A, C zf, D ax=7, A, C`},
	})
}
