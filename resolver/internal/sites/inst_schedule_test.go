package sites

import "testing"

// mixedRanges shows each anchor with the range in which its line is mixed with earlier ones.
func mixedRanges(f found) string {
	return f.each(func(a Anchor) string {
		return f.Label(a.At) + " in " + f.Label(a.Mixed.Low) + "-" + f.Label(a.Mixed.High)
	})
}

func TestInterleavedLines(t *testing.T) {
	check(t, "unit clang", mixedRanges, []row{
		{"the line's first instruction in the block", "t.c:12", "A in A-B", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; B: call ext; ret`},
		{"after an earlier line's store", "t.c:12", "B in A-C", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 11:5; mov %eax, (%rsi); loc 12:9; B: inc %edi; C: call ext; ret`},
		{"that store is inlined", "t.c:12", "B in A-B", `
			decl g 20 inlined
			func f 10; push %rbp; loc 12:9; A: inc %edi; inline g 11; loc 21:5; mov %eax, (%rsi); end; loc 12:9; B: call ext; ret`},
		{"not past a later line's store", "t.c:12", "A in A-A", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 13:5; mov %eax, (%rsi); loc 12:9; B: inc %edi; loc 14:1; ret`},
		{"an earlier line's arithmetic ends the range", "t.c:12", "A in A-B", `
			func f 10; push %rbp; loc 12:9; A: inc %edi; loc 11:5; inc %eax; loc 13:1; B: ret`},
		{"not across a join", "t.c:12", "B in B-B", `
			func f 10; je B; loc 12:9; A: inc %edi; B: call ext; ret`},
	})
}
