package sites

import "testing"

func TestStatementFrontiers(t *testing.T) {
	check(t, "unit gcc", labels, []row{
		{"the row counts, not a hoisted instruction", "t.c:12", "B", `
			func f 10; stmt 11:3; loc 12:7; A: inc %eax; loc 11:3; call ext; stmt 12:3; B: call ext; ret`},
		{"a statement without code", "t.c:12", "A", `
			func f 10; stmt 11:3; call ext; stmt 12:3; stmt 13:3; A: call ext; ret`},
		{"two statements on a line are one pass", "t.c:11", "A", `
			func f 10; stmt 11:3; A: call ext; stmt 11:9; B: call ext; ret`},
		{"another line ends the pass", "t.c:11", "A, B", `
			func f 10; stmt 11:3; A: call ext; stmt 12:3; call ext; stmt 11:9; B: call ext; ret`},
		{"a loop within the line is one pass", "t.c:11", "A unless from B", `
			func f 10; inc %eax; stmt 11:3; A: call ext; stmt 11:9; test %eax, %eax; B: jne A; stmt 12:3; ret`},
		{"a call inlined at the line does not end it", "t.c:11", "A", `
			decl g 1 inlined
			func f 10; stmt 11:3; A: inc %eax; stmt 1:5; stmt 2:3; inline g 11; call ext; end; stmt 11:9; B: ret`},
		{"nor does a call inlined into that one", "t.c:11", "A", `
			decl g 1 inlined; decl h 5 inlined
			func f 10; stmt 11:3; A: inc %eax; inline h 11; stmt 1:5; stmt 2:3; inline g 6; call ext; end; end; stmt 11:9; B: ret`},
		{"a call inlined at another line ends it", "t.c:11", "A, B", `
			decl g 1 inlined
			func f 10; stmt 11:3; A: inc %eax; stmt 1:5; stmt 2:3; inline g 12; call ext; end; stmt 11:9; B: ret`},
		{"a function inlined into itself", "t.c:12", "A, B", `
			decl f 10 inlined
			func f of=f; stmt 11:3; inc %eax; stmt 12:3; A: inc %eax
			inline f 12; stmt 11:3; inc %eax; stmt 12:3; B: call ext; end; ret`},
		{"each call of a one-line function", "t.c:1", "A, B", `
			decl g 1 inlined
			func f 10; inc %eax; stmt 1:5; stmt 1:15; inline g 11; A: call ext; end; stmt 1:5; stmt 1:15; inline g 12; B: call ext; end; ret`},
		{"the first row of a split part is no pass", "t.c:10", "A", `
			decl f 10 inlined
			func f of=f; A: jmp f.part.0
			func f.part.0 local of=f; B: ret`},
	})
}

func TestStatementAtTheEntry(t *testing.T) {
	check(t, "unit gcc", labels, []row{
		{"the function's own row lies before a loop at its entry", "t.c:10", "A unless from B", `
			func f 10; A: call ext; B: jne A; ret`},
	})
}

func TestOrderAtOneInstruction(t *testing.T) {
	check(t, "unit clang", ranks, []row{
		{"the caller's line, and then the callee's", "t.c:2", "f, g", `
			decl g 1 inlined; func f 2; push %rbp; inline g 2; loc 2:9; call ext; end; ret`},
	})
}

// ranks shows the functions of the anchors, in the order in which they fire.
func ranks(f found) string {
	if len(f.anchors) == 2 && f.anchors[0].Rank == f.anchors[1].Rank {
		return "unordered"
	}
	return owners(f)
}

func TestSingleStatementLoop(t *testing.T) {
	check(t, "unit gcc", labels, []row{
		{"each iteration is a pass", "t.c:12", "A", `
			func f 10; stmt 11:3; inc %eax; stmt 12:5; A: call ext; test %eax, %eax; B: jne A; ret`},
		{"a row before the label is not in the loop", "t.c:12", "A", `
			func f 10; inc %eax; stmt 11:3; stmt 12:5; A: call ext; test %eax, %eax; B: jne A; ret`},
	})
}
