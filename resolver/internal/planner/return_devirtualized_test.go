package planner

import "testing"

func TestSpeculativeDevirtualization(t *testing.T) {
	check(t, "unit g++; decl g 1 inlined virtual returns=long", bounds, []row{
		{"the first instruction after the call", "g%return", "B", `
			func f 10; inc %eax; inline g 11; stmt 1:5; stmt 2:3; A: call ext; end; stmt 12:3; B: inc %eax; ret`},
		{"the caller's code is mixed in", "g%return", "C", `
			func f 10; inc %eax; inline g 11; stmt 1:5; stmt 2:3; A: inc %eax; end; B: inc %ebx; inline g 11; call ext; end; C: inc %eax; ret`},
		{"one exit for each branch", "g%return", "B C", `
			func f 10; inc %eax; inline g 11; stmt 1:5; stmt 2:3; A: je C; call ext; end; B: inc %eax; C: inc %eax; ret`},
		{"the call ends in the caller's ret", "g%return", "B", `
			func f 10; inc %eax; inline g 11; stmt 1:5; stmt 2:3; A: inc %eax; B: ret; end`},
		{"in a loop, the next entry ends it", "g%return", "A B", `
			func f 10; inc %eax; inline g 11; stmt 1:5; stmt 2:3; A: call ext; end; stmt 12:3; inline g 11; loc 1:9; jne A; end; B: ret`},
		{"a method that is not virtual", "h%return", "error: is inlined", `
			decl h 5 inlined; func f 10; inc %eax; inline h 11; stmt 5:5; stmt 6:3; call ext; end; ret`},
	})
}
