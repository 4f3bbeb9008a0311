package sites

import "testing"

func TestPartialInlining(t *testing.T) {
	check(t, "", labels, []row{
		{"the part out of line", "f", "A", `
			unit gcc; decl f 1 inlined; func f of=f; A: jmp f.part.0; func f.part.0 local of=f; B: ret`},
		{"the part by its own symbol", "f.part.0", "B", `
			func f; A: jmp f.part.0; func f.part.0 local; B: ret`},
		{"the part inlined at the function's name", "f", "A", `
			unit gcc; decl f 1 inlined
			func g 10; inc %eax; inline f 11; stmt 1:5; stmt 2:3; A: inc %eax; inline f 1 column=5; stmt 1:5; stmt 3:3; B: call ext; end; end; ret`},
		{"the part inlined at no line", "f", "A", `
			unit gcc; decl f 1 inlined; func f of=f; A: inc %eax; inline f 0; stmt 1:5; stmt 3:3; B: call ext; end; ret`},
		{"the part inlined where the line table has no statement frontiers", "f", "A", `
			unit gcc -O0; decl f 1 inlined
			func g 10; inc %eax; inline f 11; stmt 2:3; A: inc %eax; inline f 1 column=5; stmt 3:3; B: call ext; end; end; ret`},
		{"a recursive call on the line of the name", "f", "A, B", `
			unit gcc; decl f 1 inlined; func f of=f; A: inc %eax; inline f 1 column=30; stmt 1:5; stmt 1:20; B: call ext; end; ret`},
		{"clang splits nothing", "f", "A, B", `
			unit clang; decl f 1 inlined; func f of=f; A: inc %eax; inline f 1 column=5; loc 3:3; B: call ext; end; ret`},
	})
}

func TestForwardingWrappers(t *testing.T) {
	check(t, "", labels, []row{
		{"a Go ABI wrapper", "main.f", "A", `
			unit go; func main.f 1; A: ret; func main.f.abi0 1 name=main.f trampoline; B: jmp main.f`},
		{"a deleting destructor", "T::~T", "A", `
			func _ZN1TD2Ev; A: ret; func _ZN1TD0Ev; B: call _ZN1TD2Ev; ret`},
		{"a wrapper and nothing else", "T::~T", "B", `
			func _ZN1TD0Ev; B: ret`},
		{"a fortified inline", "f", "A", `
			unit gcc; decl f 1 inlined artificial; func g 10; inline f 11; stmt 1:5; stmt 2:3; B: call f; end; ret; func f; A: ret`},
		{"an artificial function of C++ is no wrapper", "f", "B, A", `
			unit g++; decl f 1 inlined artificial; func g 10; inline f 11; stmt 1:5; stmt 2:3; B: call f; end; ret; func f; A: ret`},
	})
}

func TestConstructorAndDestructorVariants(t *testing.T) {
	check(t, "", labels, []row{
		{"gcc's unified constructor", "T::T", "A", `
			func _ZN1TC4Ev; A: ret; func _ZN1TC1Ev; B: jmp _ZN1TC4Ev; func _ZN1TC2Ev; C: jmp _ZN1TC4Ev`},
		{"constructors with bodies of their own", "T::T", "B, C", `
			func _ZN1TC1Ev; B: ret; func _ZN1TC2Ev; C: ret`},
		{"clang's complete destructor calls the base one", "T::~T", "B", `
			unit clang++; func _ZN1TD1Ev 1 name=T::~T; A: jmp _ZN1TD2Ev; func _ZN1TD2Ev 1 name=T::~T; B: ret`},
		{"gcc's does not", "T::~T", "A, B", `
			unit g++; func _ZN1TD1Ev 1 name=T::~T; A: ret; func _ZN1TD2Ev 1 name=T::~T; B: ret`},
	})
}

func TestCoroutineSplitting(t *testing.T) {
	check(t, "", labels, []row{
		{"clang's resume and destroy", "f", "A", `
			func _Z1fv; A: ret; func _Z1fv.resume; B: ret; func _Z1fv.destroy; C: ret`},
		{"gcc's inlined actor", "f", "A", `
			unit g++; decl f 1 inlined artificial param=frame_ptr
			func _Z1fv 1 name=f; A: inc %eax; inline f 4; stmt 1:5; stmt 2:3; B: call ext; end; ret`},
		{"nothing but the resume function", "f", "B", `
			func _Z1fv.resume; B: ret`},
	})
}
