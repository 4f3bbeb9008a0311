package sites

import "testing"

func TestCrossJumping(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", labels, []row{
		{"the jump keeps its rows, and the shared code makes the call", "g", "B unless from C, C", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; stmt 2:3; inline g 12; B: call ext; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; stmt 2:3; C: jmp B`},
		{"another statement of the callee follows", "g", "B unless from C, C", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; stmt 2:3; inline g 12; B: inc %ecx; stmt 3:3; inc %edx; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; stmt 2:3; C: jmp B`},
		{"nothing shows that the first call was cut short", "g", "B, C", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; stmt 2:3; inline g 12; B: inc %ecx; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; stmt 2:3; C: jmp B`},
		{"the next row begins another call", "g", "B, D, C", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; stmt 2:3; inline g 12; B: inc %ecx; stmt 1:5; stmt 2:3; D: inc %edx; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; stmt 2:3; C: jmp B`},
		{"the copies belong to calls on different lines", "g", "B unless from C, C", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; stmt 2:3; inline g 12; B: inc %ecx; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; stmt 2:3; inline g 14; C: jmp B; end`},
		{"a call lies between the copies", "g", "B, D", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; stmt 2:3; inline g 12; B: call ext; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; D: call ext; stmt 2:3; C: jmp B`},
		{"the fall-through path has both copies at the label", "g", "B unless from A, B unless from D", `
			func f 10; stmt 11:3; A: je B; stmt 12:5; D: inc %eax
			stmt 1:5; stmt 2:3; stmt 1:5; stmt 2:3; inline g 12; B: call ext; end; ret`},
		{"a call of a function without statements", "g", "B unless from C, C", `
			func f 10; stmt 11:3; je A; stmt 12:5; inc %eax
			stmt 1:5; inline g 12; B: inc %ecx; end; ret
			stmt 14:5; A: dec %eax; stmt 1:5; inline g 14; C: jmp B; end`},
		{"two statements of the function itself", "t.c:13", "B unless from C, C", `
			func f 10; stmt 11:3; je A; stmt 12:3; inc %eax
			stmt 13:3; stmt 14:3; B: call ext; ret
			stmt 16:3; A: dec %eax; stmt 13:3; stmt 14:3; C: jmp B`},
	})
}
