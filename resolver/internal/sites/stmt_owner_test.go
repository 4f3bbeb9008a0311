package sites

import "testing"

// owners shows the function that each anchor is reported in.
func owners(f found) string { return f.each(func(a Anchor) string { return a.Func }) }

func TestRowOwnership(t *testing.T) {
	check(t, "unit g++", owners, []row{
		{"a callee's row on the caller's instruction", "t.c:2", "g", `
			decl g 1 inlined
			func f 10; stmt 11:3; inc %eax; stmt 2:3; loc 11:9; inc %eax; inline g 11; loc 3:3; call ext; end; ret`},
		{"the caller's row on a callee's instruction", "t.c:12", "f", `
			decl g 1 inlined
			func f 10; stmt 11:3; inc %eax; inline g 11; stmt 12:3; loc 2:3; call ext; end; ret`},
		{"a line of a lambda", "t.c:12", "lambda", `
			func f 10; decl lambda 11 in=f inlined
			inc %eax; inline lambda 14; stmt 12:5; call ext; end; stmt 15:3; ret`},
		{"a line after a lambda", "t.c:15", "f", `
			func f 10; decl lambda 11 in=f inlined
			inc %eax; inline lambda 14; stmt 12:5; call ext; end; stmt 15:3; ret`},
		{"a callee of which no call is described", "t.c:2", "g", `
			decl g 1 inlined; decl h 5 inlined
			func f 10; stmt 11:3; inc %eax; stmt 2:3; inc %eax; inline h 12; stmt 6:3; call ext; end; ret
			func other 20; inline g 21; stmt 3:3; call ext; end; ret`},
		{"instances of a template", "t.c:2", "g<int>, g<long>", `
			decl g<int> 1 inlined; decl g<long> 1 inlined
			func f 10; inc %eax; inline g<int> 11; stmt 2:3; call ext; end; stmt 12:3; inc %eax; inline g<long> 12; stmt 2:3; call ext; end; ret`},
	})
}
