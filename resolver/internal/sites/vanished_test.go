package sites

import "testing"

func TestVanishedInlinedCalls(t *testing.T) {
	check(t, "", bounds, []row{
		{"gcc says that it inlined the function", "f", "vanished", `
			unit gcc; decl f 1 inlined; func f of=f; ret`},
		{"gcc does not", "f", "exact", `
			unit gcc; func f 1; ret`},
		{"gcc says so of a clone too", "f", "exact", `
			unit gcc; decl f 1 inlined; func f.constprop.0 local of=f; ret`},
		{"and of a part that it inlined back", "f", "exact", `
			unit gcc; decl f 1 inlined; func f of=f; inc %eax; inline f 0; stmt 1:5; stmt 3:3; call ext; end; ret`},
		{"no optimization", "f", "exact", `
			unit gcc -O0; decl f 1 inlined; func f of=f; ret`},
		{"clang, a small leaf", "f", "vanished", `
			unit clang; func f 1; ret`},
		{"gcc with -flto, a small leaf", "f", "vanished", `
			unit gcc -flto; func f 1; ret`},
		{"every path makes a call", "f", "exact", `
			unit clang; func f 1; call ext; ret`},
		{"too long to be inlined for its size", "f", "exact", `
			unit clang; func f 1; .fill 64, 1, 0xf8; ret`},
		{"its own unit calls it", "f", "exact", `
			unit clang; func f 1; ret; func g 5; call f; ret`},
		{"only another unit calls it", "f", "vanished", `
			unit clang; func f 1; ret; unit clang; func g 5; call f; ret`},
		{"rustc sees across units", "f", "exact", `
			unit rustc; func f 1; ret; unit rustc; func g 5; call f; ret`},
		{"the source never calls it", "f", "exact", `
			unit clang; func f 1; ret
			source
			void f(void) {}`},
		{"the source calls a long one", "f", "vanished", `
			unit clang; func f 1; .fill 64, 1, 0xf8; ret
			source
			void f(void) {}
			void g(void) { f(); }`},
		{"a function of the name left no code", "f", "exact; f unseen", `
			unit gcc; func f 1; ret; unit gcc; decl f 20 inlined; func g 30; ret`},
		{"the head was inlined and left no code", "f", "exact; f unseen", `
			unit gcc; func f 1; ret; unit gcc; decl f 20 inlined; func f.part.0 local of=f; ret`},
		{"a call was inlined, and nothing says where", "f", "vanished; f unseen", `
			unit gcc; decl f 1 inlined; func f of=f; ret; func g 10; stmt 11:3; inc %eax; inline f 11 entry=A; end; .byte 0xff; A: .byte 0xc0; ret`},
	})
}

func TestEntriesWithoutDWARF(t *testing.T) {
	check(t, "", bounds, []row{
		{"optimized code", "f", "no DWARF", `
			func f; ret`},
		{"unoptimized code", "f", "exact", `
			func f; push %rbp; mov %rsp, %rbp; mov %edi, -4(%rbp); pop %rbp; ret`},
		{"semantic interposition", "f", "exact", `
			link -shared; func f; ret; func g; jmp f@PLT`},
		{"a function that is interposable, but was split", "f", "no DWARF", `
			link -shared; func f; ret; func f.part.0 local; ret; func g; jmp f@PLT`},
		{"an inline function of C++", "f", "no DWARF", `
			link -shared; func _Z1fv; .weak _Z1fv; ret; func g; jmp _Z1fv@PLT`},
		{"Go, a small leaf", "main.f", "no DWARF", `
			unit go; func main.f; ret; func main.g 5; ret`},
		{"Go, every path makes a call", "main.f", "exact", `
			unit go; func main.f; call ext; ret; func main.g 5; ret`},
		{"the C++ runtime", "__cxa_throw", "exact", `
			func __cxa_throw; ret`},
	})
}
