package planner

import "testing"

func TestTailCalls(t *testing.T) {
	check(t, "", events, []row{
		{"the callee's ret ends the call", "f%return", "D 7", `
			func f; A: inc %eax; B: jmp g; func g; C: inc %eax; D: ret
			hits A, B, C, D ax=7`},
		{"an ordinary call of the callee does not", "f%return", "none", `
			func f; A: inc %eax; B: jmp g; func g; C: inc %eax; D: ret
			hits C, D`},
		{"nor one in the frame of a call that was unwound", "f%return", "none", `
			func f; A: inc %eax; B: jmp g; func g; C: inc %eax; D: ret
			hits A, C, D`},
		{"nor after a conditional jump that was not taken", "f%return", "none", `
			func f; A: inc %eax; B: jne g; call ext; ud2; func g; C: inc %eax; D: ret
			hits A, B zf, C, D`},
		{"a jump into the middle of the callee", "f%return", "D 7", `
			func f; A: inc %eax; B: jmp E; func g; C: inc %eax; E: inc %eax; D: ret
			hits A, B, E, D ax=7`},
		{"a chain of two", "f%return", "F 7", `
			func f; A: inc %eax; B: jmp g; func g; C: inc %eax; D: jmp h; func h; E: inc %eax; F: ret
			hits A, B, C, D, E, F ax=7`},
		{"an indirect jump to a known callee", "f%return", "D 7", `
			func f; A: jne g; B: jmp *%rax; func g; C: inc %eax; D: ret
			func h; lea g(%rip), %rax; lea f(%rip), %rdx; call f; ret
			hits A zf, B ax=C, C, D ax=7`},
	})
}

func TestWellKnownTailCallees(t *testing.T) {
	check(t, "link -shared", bounds, []row{
		{"a leaf of libc", "f%return", "A early", `
			func f; inc %eax; A: jmp memcpy@PLT`},
		{"an unlock", "f%return", "A early", `
			func f; inc %eax; A: jmp pthread_mutex_unlock@PLT`},
		{"free may look at the stack", "f%return", "A early unwinds", `
			func f; inc %eax; A: jmp free@PLT`},
		{"anything else may never come back", "f%return", "A early unwinds about", `
			func f; inc %eax; A: jmp qsort@PLT`},
		{"a conditional jump to a leaf", "f%return", "A B early unwinds", `
			func f; inc %eax; A: jne memcpy@PLT; B: ret`},
		{"a leaf, although some callers are known", "f%return", "A early", `
			func f; inc %eax; A: jmp memcpy@PLT; func g; call f@PLT; B: ret`},
		{"an unlock is worth seeing from the caller", "f%return", "B at least", `
			func f; inc %eax; A: jmp pthread_mutex_unlock@PLT; func g; call f@PLT; B: ret`},
	})
}
