package sites

import "testing"

func TestDuplicatedInlineEntries(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", labels, []row{
		{"each copy of the entry row", "g", "A, B", `
			func f 10; stmt 11:3; inc %eax
			inline g 11 entry=A; stmt 1:5; stmt 2:3; A: call ext; stmt 1:5; stmt 2:3; B: call ext; end; ret`},
		{"a statement on the line of the name is no entry", "g", "A", `
			func f 10; stmt 11:3; inc %eax
			inline g 11 entry=A; stmt 1:5; A: call ext; stmt 1:15; B: call ext; end; ret`},
		{"an entry before the callee's own loop", "g", "A unless from B", `
			func f 10; stmt 11:3; inc %eax
			inline g 11; stmt 1:5; stmt 2:3; A: call ext; stmt 3:3; B: jne A; end; ret`},
	})
}

func TestLostInlineEntry(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", labels, []row{
		{"DW_AT_entry_pc", "g", "B", `
			func f 10; stmt 11:3; inc %eax; inline g 11 entry=B; stmt 2:3; A: inc %ecx; B: call ext; end; ret`},
		{"a hoisted range is passed over", "g", "B", `
			func f 10; stmt 11:3; inc %eax; inline g 12; loc 2:7; A: mov $1, %ebx; end
			stmt 12:3; inc %eax; inline g 12; stmt 2:3; B: call ext; end; ret`},
		{"the callee's loop makes no calls", "g", "A unless from B", `
			func f 10; stmt 11:3; inc %eax; inline g 11; stmt 2:3; A: call ext; stmt 3:3; B: jne A; end; ret`},
		{"the caller's loop does", "g", "A", `
			func f 10; stmt 11:3; inc %eax; inline g 12; stmt 2:3; A: call ext; end; stmt 11:9; B: jne A; ret`},
	})
}
