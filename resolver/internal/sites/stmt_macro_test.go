package sites

import "testing"

func TestMacroDefinedFunction(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", labels, []row{
		{"all its statements look like the entry", "g", "A", `
			func f 10; stmt 11:3; inc %eax; inline g 11 entry=A view=0; stmt 1:5; A: call ext; stmt 1:5; B: call ext; end; ret`},
		{"two calls in a row", "g", "A, C", `
			func f 10; stmt 11:3; inc %eax
			inline g 11:1 entry=A view=0; stmt 1:5; A: call ext; stmt 1:5; B: call ext; end
			inline g 11:2 entry=C view=0; stmt 1:5; C: call ext; stmt 1:5; D: call ext; end; ret`},
		{"an ordinary function has no more entry rows than calls", "g", "A, B", `
			func f 10; stmt 11:3; inc %eax; inline g 11:1; stmt 1:5; A: call ext; end
			inline g 11:2 entry=C view=0; stmt 1:5; B: inc %eax; C: call ext; end; ret`},
		{"an ordinary function has other statements", "g", "A, B", `
			func f 10; stmt 11:3; inc %eax; inline g 11 entry=A view=0; stmt 1:5; A: call ext; stmt 1:5; stmt 3:3; B: call ext; end; ret`},
	})
}
