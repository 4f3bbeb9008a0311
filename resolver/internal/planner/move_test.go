package planner

import "testing"

func TestEquivalentNeighbour(t *testing.T) {
	check(t, "unit gcc", events, []row{
		{"back, computing what lies between", "t.c:3 %ax", "A 7", `
			func f 1; stmt 2:3; A: lea 2(%rdi), %rax; stmt 3:3; B: lock incl (%rsi); C: ret
			hits A di=5, B ax=7, C ax=7`},
		{"forward, at an entry", "f %di", "C 5", `
			func f 1; B: lock incl (%rsi); C: ret
			hits B di=5, C di=5`},
		{"forward, since the instruction before is a call", "t.c:3", "C", `
			func f 1; stmt 2:3; A: call ext; stmt 3:3; B: lock incl (%rsi); C: ret
			hits A, B, C`},
		{"forward, since a jump leads to the instruction", "t.c:3", "C", `
			func f 1; stmt 2:3; je B; A: inc %eax; stmt 3:3; B: lock incl (%rsi); C: ret
			hits A, B, C`},
		{"to the branch before, when it is not taken", "t.c:3 %di", "A 2", `
			func f 1; stmt 2:3; A: je C; stmt 3:3; B: lock incl (%rsi); stmt 4:3; C: ret
			hits A zf di=1, C, A di=2, B, C`},
		{"to the branch, rather than lose a value", "t.c:3 %ax", "A 2", `
			func f 1; stmt 2:3; A: je D; stmt 3:3; B: lock xadd %rax, (%rsi); stmt 4:3; C: ret; D: ret
			hits A ax=2, B ax=2, C ax=9`},
		{"forward, losing a string that may be overwritten", "f %si:string", "C nil", `
			func f 1; B: lock incl (%rsi); C: ret
			hits B, C si=0x5000 memory=0x41`},
		{"the program counter is still that of the anchor", "t.c:3 %ip", "A B", `
			func f 1; stmt 2:3; A: mov %edi, %eax; stmt 3:3; B: lock incl (%rsi); C: ret
			hits A, B, C`},
		{"forward, losing a register that is overwritten", "f %ax %di", "C nil 5", `
			func f 1; B: lock xadd %rax, (%rsi); C: ret
			hits B, C ax=9 di=5`},
		{"not back past a store, if the plan reads memory", "t.c:3 *(long*)%si", "C 9", `
			func f 1; stmt 2:3; A: mov %rdi, (%rbx); stmt 3:3; B: vmovdqu (%rdx), %ymm0; C: ret
			hits A si=0x5000 memory=5, B, C si=0x5000 memory=9`},
		{"an address that the user gave stays", "f+0", "error: no probe can be put", `
			func f 1; lock incl (%rsi); ret`},
		{"just within reach", "f", "C", `
			func f 1; .rept 64; lock incl (%rsi); .endr; C: ret
			hits C`},
		{"too far", "f", "error: no probe can be put", `
			func f 1; .rept 65; lock incl (%rsi); .endr; C: ret`},
	})
}

// hazards is points, with what the first point says of its original instruction.
func hazards(b built) string {
	text, code := points(b), b.sites[0].Points[0].UserCode()
	if code.RisksRedZone {
		text += " risks the red zone"
	}
	if code.Unmoved != nil {
		text += " moved from " + b.Label(code.Unmoved.Address)
	}
	return text
}

func TestUnprobeableInstructions(t *testing.T) {
	check(t, "unit gcc; .macro nop5; .byte 0x0f, 0x1f, 0x44, 0, 0; .endm", hazards, []row{
		{"a 5-byte nop above the red zone", "t.c:3", "A", `
			func f 1; stmt 2:3; mov %edi, -4(%rsp); A: mov %edi, %eax; stmt 3:3; B: nop5; C: ret`},
		{"the function does not use the red zone", "t.c:3", "B", `
			func f 1; stmt 2:3; A: mov %edi, %eax; stmt 3:3; B: nop5; C: ret`},
		{"the user chose the nop", "f+4", "B risks the red zone", `
			func f 1; mov %edi, -4(%rsp); B: nop5; C: ret`},
		{"ptrace can probe a vector instruction", "f", "B moved from A", `
			func f 1; A: vmovdqu %ymm0, (%rdi); B: ret`},
		{"a locked one is not offered", "f", "B", `
			func f 1; A: lock incl (%rdi); B: ret`},
	})
}
