package sites

import "testing"

func TestJumpThreadingPastAnEntry(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", flagging("skip its first instruction"), []row{
		{"a path enters after the first test", "g", "A!", `
			func f 10; stmt 11:3; je B; stmt 12:3; inc %eax
			inline g 12; stmt 1:5; stmt 2:3; A: inc %eax; stmt 3:3; B: call ext; stmt 4:3; call ext; end; ret`},
		{"no path does", "g", "A", `
			func f 10; stmt 11:3; je B; stmt 12:3; inc %eax
			inline g 12; stmt 1:5; stmt 2:3; A: inc %eax; stmt 3:3; call ext; stmt 4:3; call ext; end; B: ret`},
		{"one line proves nothing", "g", "A", `
			func f 10; stmt 11:3; je B; stmt 12:3; inc %eax
			inline g 12; stmt 1:5; stmt 2:3; A: call ext; end; stmt 3:3; B: ret`},
		{"nor do fewer than half", "g", "A", `
			func f 10; stmt 11:3; je B; stmt 12:3; inc %eax
			inline g 12; stmt 1:5; stmt 2:3; stmt 3:3; stmt 4:3; A: inc %eax; stmt 5:3; B: call ext; stmt 6:3; call ext; end; ret`},
	})
}
