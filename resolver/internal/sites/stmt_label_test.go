package sites

import "testing"

func TestLoopPreheader(t *testing.T) {
	check(t, "unit gcc", flagging("where branches join"), []row{
		{"a statement before the loop", "t.c:11", "A unless from B", `
			func f 10; inc %eax; stmt 11:3; stmt 13:3; A: call ext; stmt 14:3; test %eax, %eax; B: jne A; ret`},
		{"the first statement of the loop", "t.c:13", "A", `
			func f 10; inc %eax; stmt 11:3; stmt 13:3; A: call ext; stmt 14:3; test %eax, %eax; B: jne A; ret`},
		{"a statement without code after the loop's test in the source", "t.c:12", "A", `
			func f 10; inc %eax; stmt 12:5; stmt 13:5; A: call ext; stmt 11:10; test %eax, %eax; B: jne A; ret`},
		{"a statement whose line has code in the loop", "t.c:11", "A", `
			func f 10; inc %eax; stmt 11:3; stmt 13:3; A: call ext; loc 11:7; inc %eax; stmt 14:3; B: jne A; ret`},
		{"an earlier line's constant is loaded again in the loop", "t.c:12", "A unless from B", `
			func f 10; inc %eax; stmt 12:3; stmt 13:3; A: call ext; loc 11:7; mov $1, %esi; stmt 14:3; B: jne A; ret`},
		{"the initializer of a for loop", "t.c:11", "A unless from B, C", `
			func f 10; inc %eax; stmt 11:8; stmt 12:5; A: call ext; stmt 11:20; loc 12:9; C: inc %eax; stmt 13:1; B: jne A; ret`},
		{"earlier lines of an inlined function say nothing", "t.c:11", "A unless from B", `
			decl g 1 inlined
			func f 10; inc %eax; stmt 11:3; stmt 13:3; A: inc %eax; stmt 2:3; inline g 13; call ext; end; B: jne A; ret`},
		{"do lies before the label", "t.c:11", "A unless from B", `
			func f 10; inc %eax; stmt 11:3; stmt 12:5; stmt 13:5; A: call ext; stmt 14:12; B: jne A; ret`},
		{"the statement after do lies in the loop", "t.c:12", "A", `
			func f 10; inc %eax; stmt 11:3; stmt 12:5; stmt 13:5; A: call ext; stmt 14:12; B: jne A; ret`},
		{"a second statement before the loop", "t.c:12", "A unless from B", `
			func f 10; inc %eax; stmt 11:3; stmt 12:3; stmt 13:5; A: call ext; stmt 14:12; B: jne A; ret`},
		{"a second statement on the line of the first", "t.c:12", "A unless from B", `
			func f 10; inc %eax; stmt 11:3; stmt 11:9; stmt 12:4; stmt 13:5; A: call ext; stmt 14:12; B: jne A; ret`},
		{"the function's own row at a loop header", "t.c:10", "A unless from B", `
			func f 10; stmt 11:3; A: call ext; stmt 12:3; B: jne A; ret`},
	})
}

func TestStatementDuplicatedIntoPredecessors(t *testing.T) {
	check(t, "unit gcc", labels, []row{
		{"the jump has passed its own copy", "t.c:14", "B unless from C, D", `
			decl g 1 inlined
			func f 10; stmt 11:3; je A; stmt 12:3; call ext
			stmt 14:3; stmt 15:3; B: call ext; ret
			stmt 13:3; A: call ext; stmt 14:3; D: inc %eax; stmt 2:3; inline g 16; call ext; end; C: jmp B`},
		{"it has not", "t.c:14", "B", `
			func f 10; stmt 11:3; je A; stmt 12:3; call ext
			stmt 14:3; stmt 15:3; B: call ext; ret
			stmt 13:3; A: call ext; C: jmp B`},
		{"the next statement is on every path", "t.c:15", "B", `
			func f 10; stmt 11:3; je A; stmt 12:3; call ext
			stmt 14:3; stmt 15:3; B: call ext; ret
			stmt 13:3; A: call ext; stmt 14:3; D: inc %eax; C: jmp B`},
	})
}

func TestEmptyEndOfBranch(t *testing.T) {
	check(t, "unit gcc", flagging("where branches join"), []row{
		{"the next statement is indented less", "t.c:13", "B unless from A!", `
			func f 10; stmt 11:3; A: je B; stmt 12:7; call ext; stmt 13:5; stmt 15:3; B: call ext; ret`},
		{"that statement is on both paths", "t.c:15", "B", `
			func f 10; stmt 11:3; A: je B; stmt 12:7; call ext; stmt 13:5; stmt 15:3; B: call ext; ret`},
		{"the next statement lies further up", "t.c:14", "B unless from A!", `
			func f 10; stmt 12:3; A: je B; stmt 13:7; call ext; stmt 14:5; stmt 11:20; B: call ext; ret`},
		{"a statement after the if", "t.c:14", "B", `
			func f 10; stmt 11:3; A: je B; stmt 12:5; call ext; stmt 14:3; stmt 15:1; B: call ext; ret`},
		{"the block goes on after the join", "t.c:13", "B", `
			func f 10; stmt 11:3; A: je B; stmt 12:7; call ext; stmt 13:5; stmt 14:5; B: call ext; ret`},
		{"the jump comes from a later branch", "t.c:13", "B unless from C!", `
			func f 10; stmt 11:3; je A; stmt 12:7; call ext; stmt 13:5; stmt 17:3; B: call ext; ret
			stmt 15:5; A: call ext; C: jmp B`},
		{"the jump comes from an earlier branch", "t.c:15", "B unless from C!", `
			func f 10; stmt 11:3; je A; stmt 14:5; call ext; stmt 15:5; stmt 17:3; B: call ext; ret
			stmt 12:5; A: call ext; C: jmp B`},
		{"only an instruction follows, from a later line", "t.c:13", "B unless from A!", `
			func f 10; stmt 11:3; A: je B; stmt 12:7; call ext; stmt 13:5; loc 15:1; B: ret`},
		{"only an instruction follows, from an earlier line", "t.c:13", "B", `
			func f 10; stmt 11:3; A: je B; stmt 12:7; call ext; stmt 13:5; loc 11:1; B: ret`},
		{"an inlined function ends there", "t.c:4", "B unless from A!", `
			decl g 1 inlined
			func f 10; inc %eax; inline g 11; stmt 2:3; A: je B; stmt 3:7; call ext; end; stmt 4:5; stmt 12:3; B: ret`},
		{"an inlined call begins there", "t.c:13", "B", `
			decl g 1 inlined
			func f 10; stmt 11:3; A: je B; stmt 12:7; call ext; stmt 13:5; stmt 1:5; stmt 2:3; inline g 13; B: call ext; end; ret`},
		{"at a loop header the other rules decide", "t.c:13", "B", `
			func f 10; stmt 11:3; inc %eax; stmt 13:5; stmt 15:3; B: call ext; stmt 12:3; A: jne B; ret`},
		{"nothing is known of the jump", "t.c:4", "B", `
			decl g 1 inlined
			func f 10; stmt 11:3; A: je B; inline g 12; stmt 3:7; call ext; end; stmt 4:5; stmt 13:3; B: ret`},
		{"the jump's statement is within reach", "t.c:13", "B unless from A!", `
			func f 10; stmt 11:3; inc %eax; .fill 198, 1, 0xf8; A: je B; stmt 12:7; call ext; stmt 13:5; stmt 15:3; B: ret`},
		{"it is too far back", "t.c:13", "B", `
			func f 10; stmt 11:3; inc %eax; .fill 199, 1, 0xf8; A: je B; stmt 12:7; call ext; stmt 13:5; stmt 15:3; B: ret`},
	})
}
