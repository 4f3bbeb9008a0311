package sites

import "testing"

func TestCOMDATDuplicates(t *testing.T) {
	// The second unit describes the code of the first again.
	const again = "unit g++; decl g 1 inlined; decl f 10 code=A-C; decl call 1 in=f of=g code=B-C called=11"
	check(t, "unit g++; decl g 1 inlined", labels, []row{
		{"two units describe one copy", "g", "B", `
			func f 10; A: inc %eax; inline g 11; stmt 1:5; stmt 2:3; B: call ext; ret; end; C:
			` + again},
	})
}

func TestSymbolAliases(t *testing.T) {
	check(t, "unit gcc; decl impl 1 inlined", labels, []row{
		{"an alias finds the inlined calls too", "api", "A, B", `
			func impl of=impl; A: ret; .globl api; .set api, impl
			func g 10; inc %eax; inline impl 11; stmt 1:5; stmt 2:3; B: call ext; end; ret`},
		{"a piece of the function does not", "impl.part.0", "C", `
			func impl of=impl; A: ret; func impl.part.0 of=impl; C: ret
			func g 10; inc %eax; inline impl 11; stmt 1:5; stmt 2:3; B: call ext; end; ret`},
		{"another function does not", "api", "C", `
			func impl of=impl; A: ret; func api 5; C: ret
			func g 10; inc %eax; inline impl 11; stmt 1:5; stmt 2:3; B: call ext; end; ret`},
	})
}
