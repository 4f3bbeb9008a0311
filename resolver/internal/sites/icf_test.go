package sites

import "testing"

func TestIdenticalCodeFolding(t *testing.T) {
	check(t, "", bounds, []row{
		{"two mangled symbols", "f", "shared", `
			unit g++; func _Z1fv 1 name=f; ret; .globl _Z1gv; .set _Z1gv, _Z1fv`},
		{"two symbols that are both defined", "f", "shared", `
			unit clang; decl g 5; func f 1; call ext; ret; .globl g; .set g, f`},
		{"a plain alias", "f", "exact", `
			unit clang; func f 1; call ext; ret; .globl g; .set g, f`},
		{"an alias that an assembler describes", "f", "exact", `
			unit as; decl g 5; func f 1; ret; .globl g; .set g, f`},
		{"two DIEs at the entry", "f", "shared", `
			unit clang; decl g 5 code=A-B; func f 1; A: call ext; ret; B:`},
		{"two spellings of one template instance", "g<long>", "exact", `
			unit g++; decl _Z1gIlEvv 5 name=g<long_int> code=A-B; func _Z1gIlEvv 5 name=g<long>; A: call ext; ret; B:`},
		{"a twin without code", "f", "shared", `
			unit gcc; decl g 5 returns=word param=y; func f 1 returns=long param=x; ret`},
		{"it has another result", "f", "exact", `
			unit gcc; decl g 5 returns=int param=y; func f 1 returns=long param=x; ret`},
		{"it returns a pointer", "f", "exact", `
			unit gcc; decl g 5 returns=ptr param=y; func f 1 returns=long param=x; ret`},
		{"it has other parameters", "f", "exact", `
			unit gcc; decl g 5 returns=long; func f 1 returns=long param=x; ret`},
		{"it has fewer variables", "f", "exact", `
			unit gcc; decl g 5; func f 1 live=A-B; A: ret; B:`},
		{"it was inlined", "f", "exact", `
			unit gcc; decl g 5 inlined; func f 1; ret`},
		{"only gcc leaves such twins", "f", "exact", `
			unit clang; decl g 5; func f 1; call ext; ret`},
	})
}
