package sites

import "testing"

func TestTailRecursionElimination(t *testing.T) {
	check(t, "", bounds, []row{
		{"gcc, without the source", "f", "recursion", `
			unit gcc; func f 1; stmt 2:3; je C; stmt 3:3; A: call ext; stmt 2:3; jne A; C: ret`},
		{"gcc, a loop further down", "f", "exact", `
			unit gcc; func f 1; stmt 2:3; inc %eax; stmt 3:3; A: call ext; stmt 4:3; jne A; ret`},
		{"clang, without the source", "f", "recursion", `
			unit clang; func f 1; push %rbx; body; loc 2:7; A: call ext; loc 3:3; jne A; pop %rbx; ret`},
		{"clang, a loop further down", "f", "exact", `
			unit clang; func f 1; push %rbx; body; loc 2:7; call ext; loc 3:3; A: call ext; jne A; pop %rbx; ret`},
		{"clang, the first statement is an inlined call", "f", "recursion", `
			unit clang; decl g 20 inlined
			func f 1; push %rbx; body; inline g 2; loc 21:7; A: call ext; jne A; end; loc 3:3; pop %rbx; ret`},
		{"Go does not do it", "main.f", "exact", `
			unit go; func main.f 1; push %rbx; body; stmt 2; A: call ext; stmt 3; jne A; pop %rbx; ret`},
		{"the source has no recursion", "f", "exact", `
			unit clang; func f 1; push %rbx; body; loc 2:7; A: call ext; jne A; pop %rbx; ret
			source
			void f(void) {
			  while (ext());
			}
			void g(void) { f(); }`},
		{"a call in the source is gone, and so is the loop", "f", "recursion", `
			unit gcc; func f 1; stmt 2:3; call ext; ret
			source
			int f(int n) {
			  return n ? 1 + f(n - 1) : ext();
			}`},
		{"in C++ that may be an overload", "f", "exact", `
			unit g++; func f 1; stmt 2:3; call ext; ret
			source
			int f(int n) {
			  return f(n, 0);
			}`},
		{"an operator has no name to look for, so the code decides", "_Zpl1T", "recursion", `
			unit clang++; func _Zpl1T 1 name=operator+; push %rbx; body; loc 2:7; A: call ext; jne A; pop %rbx; ret
			source
			T operator+(T a) {
			  return ext() ? +a : a;
			}`},
		{"the call is still there", "f", "exact", `
			unit gcc; func f 1; stmt 2:3; call f; ret
			source
			int f(int n) {
			  return n ? 1 + f(n - 1) : 0;
			}`},
		{"the call is inlined", "f", "exact, inlined", `
			unit gcc; decl f 1; func f of=f; stmt 2:3; inc %eax; inline f 2 column=18; stmt 1:5; stmt 2:3; call ext; end; ret
			source
			int f(int n) {
			  return n ? 1 + f(n - 1) : ext();
			}`},
		{"one of two calls is left", "f", "recursion", `
			unit gcc; func f 1; stmt 2:3; call f; ret
			source
			int f(int n) {
			  return n < 2 ? n : f(n - 1) + f(n - 2);
			}`},
		{"the call was in an inlined function", "f", "recursion", `
			unit gcc; decl g 1 inlined; func f 2; stmt 3:3; inline g 3; call ext; end; ret
			source
			int g(int n) { return f(n - 1); }
			int f(int n) {
			  return n ? g(n) : ext();
			}`},
	})
}
