package planner

import "testing"

func TestSkippedEdges(t *testing.T) {
	check(t, "", events, []row{
		{"a back edge that is taken", "f", "A, A", `
			func f; A: dec %edi; B: jne A; ret
			hits A, B, A, B zf, A`},
		{"each frame has its own slot", "f", "A, A", `
			func f; A: dec %edi; B: jne A; ret
			hits A, B, A sp=-16, A`},
		{"a skip is undone when the path turns away", "t.c:11", "A, A, D", `
			unit gcc -O0; func f 10; push %rbp; stmt 12:3; E: je B; stmt 11:3; A: inc %eax
			stmt 12:3; B: inc %eax; C: je F; stmt 11:9; D: inc %eax; F: ret
			hits E, A, B, C, D, F, E, A, B, C zf, F, E zf, B, C, D`},
		{"a jump whose condition no plan can compute", "f", "error: tell it from a new pass", `
			func f; A: dec %edi; loop A; ret`},
		{"without CFI, the stack pointer is the key", "t.c:11", "A, A", `
			link --no-ld-generated-unwind-info; .cfi_sections
			unit gcc -O0; func f 10; push %rbp; stmt 11:3; A: inc %eax; B: jne A; stmt 12:3; ret
			hits A, B, A, B zf, A`},
	})
}
