package sites

import (
	"strconv"
	"testing"
)

// callLines shows the line of the inlined call that each anchor belongs to.
func callLines(f found) string {
	return f.each(func(a Anchor) string { return strconv.Itoa(a.Scope.CallLine()) })
}

func TestMatchingRowsToInlineInstances(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", callLines, []row{
		{"the nearest range", "t.c:2", "11", `
			func f 10; inc %eax; stmt 2:3; inc %eax; inline g 11; call ext; end; inline g 12; call ext; end; ret`},
		{"the nearest range, behind the row", "t.c:2", "11", `
			func f 10; inc %eax; inline g 12; call ext; end; inline g 11; call ext; end; stmt 2:3; ret`},
		{"the nearest range, when all are far", "t.c:2", "11", `
			func f 10; inc %eax; stmt 2:3; inc %eax; .fill 9000, 1, 0xf8; inline g 11; call ext; end; inline g 12; call ext; end; ret`},
		{"a live variable beats the range", "t.c:2", "11", `
			func f 10; inc %eax; inline g 11 live=A-B; A: call ext; end; inline g 12; stmt 2:3; call ext; end; B: ret`},
		{"the entry view beats a live variable", "g", "11, 12", `
			func f 10; inc %eax; stmt 1:5; stmt 2:3; stmt 1:5; stmt 2:3
			inline g 12 entry=A view=2 live=A-B; A: call ext; end; inline g 11 entry=A view=0; call ext; end; B: ret`},
		{"a row cannot precede its call's entry", "t.c:2", "11", `
			func f 10; inc %eax; inline g 11; call ext; end; stmt 2:3; stmt 1:5; inline g 12 entry=A view=1; A: call ext; end; ret`},
		{"the call that was entered last", "t.c:2", "12", `
			func f 10; inc %eax; stmt 1:5; stmt 1:5; stmt 2:3; A: inc %eax
			inline g 12 entry=A view=1; inline g 11 entry=A view=0; call ext; end; end; ret`},
	})
}
