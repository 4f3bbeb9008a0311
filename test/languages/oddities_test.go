//go:build toolchains

package languages

import (
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// oddity is a program for which a rule would give a wrong value, unless it is held against the file.
type oddity struct {
	name, build, source string
	// spec and exprs make a probe, and want is its values, with the reason for each nil.
	spec, exprs, want string
}

// check builds ./t, with the source in t.c, t.cc, t.rs and t.go, and compares what is traced.
func (o oddity) check(t *testing.T) {
	t.Parallel()
	fixture.NeedRoot(t)
	dir := fixture.Dir(t, map[string]string{"t.c": o.source, "t.cc": o.source, "t.rs": o.source, "t.go": o.source})
	fixture.Sh(t, dir, `PATH="$PATH":'`+toolchain.Dir(t)+"'\n"+o.build)
	got := trace(t, dir, "ptrace", `local exprs = {}
		for expr in ("`+o.exprs+`"):gmatch("[^;]+") do exprs[#exprs + 1] = "v" .. #exprs + 1 .. "=" .. expr end
		local placed = pcall(probe, "./t:`+o.spec+`", exprs, function(e)
			for i = 1, #exprs do io.write(tostring(e["v" .. i] == nil and why(e, "v" .. i) or e["v" .. i]), " ") end
		end)
		if not placed then print("refused") end`)
	if got = strings.TrimSpace(got); got != o.want {
		t.Errorf("%s: got %s, want %s", o.exprs, got, o.want)
	}
}

func checkAll(t *testing.T, all []oddity) {
	t.Parallel()
	for _, o := range all {
		t.Run(o.name, o.check)
	}
}

const noinline = "#define FN __attribute__((noinline))\nvolatile int z;\n"

func TestFlagsThatAreNotRecorded(t *testing.T) {
	const (
		computes = noinline + "long double g = 1.5; FN int f(void) { return g * 2 + z; } int main(void) { return f() != 3; }"
		copies   = noinline + "volatile long double g = 1.5, h; FN void f(void) { h = g; } int main(void) { f(); }"
		float    = noinline + "volatile double g = 1.5, h; FN double f(void) { return g; } int main(void) { h = f(); }"
		// The first member points to what looks like another such struct.
		pair = noinline + `struct pair { int *p, n; }; int decoy[4] = {5, 6, 7, 8};
			FN struct pair f(void) { return (struct pair){decoy, 2 + z}; } int main(void) { return f().n != 2; }`
		passesOn = noinline + `struct pair { int m, n; };
			__attribute__((noipa)) struct pair g(void) { return (struct pair){1, 2 + z}; }
			__attribute__((noipa)) struct pair f(void) { z = 0; return g(); } int main(void) { return f().n != 2; }`
		small = noinline + `enum color { RED, GREEN = 5 }; struct s { enum color c; long n; };
			FN struct s f(enum color c) { return (struct s){c, 2 + z}; } int main(void) { return f(GREEN + z).n != 2; }`
		gcc, clang, i386 = "gcc -gno-record-gcc-switches -g -O2 -o t t.c ", "clang -g -O2 -o t t.c ", "-static --target=i686-linux-gnu "
	)
	checkAll(t, []oddity{
		{"clang x87", clang, computes, "f", "g", "1.5"},
		{"clang long-double-128", clang + "-mlong-double-128", computes, "f", "g", "1.5"},
		{"clang long-double-128 copied", clang + "-mlong-double-128", copies, "f", "g", "unsupported"},
		{"clang long-double-64", clang + "-mlong-double-64", computes, "f", "g", "1.5"},
		{"gcc long-double-128", gcc + "-mlong-double-128", computes, "f", "g", "1.5"},
		{"gcc long-double-64", gcc + "-mlong-double-64", computes, "f", "g", "1.5"},
		{"clang sse", clang, float, "f%return", "$retval", "1.5"},
		{"clang general-regs-only", clang + "-mgeneral-regs-only", float, "f%return", "$retval", "unsupported"},
		{"clang i386", clang + i386, pair, "f%return", "$retval.n", "2"},
		{"clang reg-struct-return", clang + i386 + "-freg-struct-return", pair, "f%return", "$retval.n", "unsupported"},
		{"gcc reg-struct-return", "i686-linux-gnu-" + gcc + "-static -freg-struct-return", pair, "f%return", "$retval.n", "unsupported"},
		{"gcc pcc-struct-return", gcc + "-fpcc-struct-return", pair, "f%return", "$retval.n", "2"},
		{"gcc pcc-struct-return passed on", gcc + "-fpcc-struct-return", passesOn, "f%return", "$retval.n", "2"},
		{"gcc short-enums pack-struct", gcc + "-fshort-enums -fpack-struct", small, "f%return", "c;$retval.c;$retval.n", "GREEN GREEN 2"},
		{"clang short-enums pack-struct", clang + "-fshort-enums -fpack-struct", small, "f%return", "c;$retval.c;$retval.n", "GREEN GREEN 2"},
		{"gcc strict-dwarf", "g++ -g -gdwarf-4 -gstrict-dwarf -O2 -o t t.cc", noinline + `
			long decoy[2] = {7, 8};
			struct S { long *p, n; S(long *p, long n) : p(p), n(n) {} S(const S &) = default; };
			__attribute__((noipa)) S f(long *p) { return S(p, 2 + z); }
			int main() { return f(decoy).n != 2; }`, "f%return", "$retval.n", "2"},
	})
}

// The places are those of the AAPCS64, and of clang 14's code. An unnamed bit-field keeps a struct of floats out of the
// vector registers, and before clang 15 so does one of no width.
func TestStructResultsOnARM64(t *testing.T) {
	t.Parallel()
	dir := fixture.Dir(t, map[string]string{"t.c": noinline + `
		struct floats { float a, b; }; struct gap { float a; int : 32; }; struct zero { float a; int : 0; float b; }; struct ints { int a, b; };
		FN struct floats floats(float x) { return (struct floats){x, x + 1}; }
		FN struct gap gap(float x) { return (struct gap){x}; }
		FN struct zero zero(float x) { return (struct zero){x, x + 1}; }
		FN struct ints ints(int x) { return (struct ints){x, z}; }
		int main(void) { return floats(z).b + gap(z).a + zero(z).b + ints(z).b; }`,
		"t.lua": `for _, f in ipairs{"floats", "gap", "zero", "ints"} do
			local result = resolve("./t:" .. f .. "%return", {})[1].vars[1]
			io.write(result.place:match("^%%") and result.place or "nil", "; ")
		end`})
	for compiler, want := range map[string]string{
		"clang --target=aarch64-linux-gnu":          "%v0, %v1; nil; nil; %x0; ",
		"aarch64-linux-gnu-gcc":                     "%v0, %v1; nil; %v0, %v1; %x0; ",
		"aarch64-linux-gnu-gcc -fpcc-struct-return": "nil; nil; nil; nil; ",
	} {
		if got := fixture.Sh(t, dir, compiler+" -g -O2 -Wno-psabi -o t t.c && '"+fixture.Command(t)+"' t.lua"); got != want {
			t.Errorf("%s: got %q, want %q", compiler, got, want)
		}
	}
}

func TestArgumentsOnTheStack(t *testing.T) {
	const rust = `use std::hint::black_box as b;
		#[repr(C)] pub struct Big { first: *const u64, second: u64, third: u64 }
		#[inline(never)] #[no_mangle]
		pub extern "C" fn f(p: u64, q: u64, r: u64, s: u64, t: u64, u: u64, big: Big) -> u64 { p + q + r + s + t + u + unsafe { *big.first } }
		fn main() { let decoy = [7u64, 8, 9]; b(b(f as extern "C" fn(u64, u64, u64, u64, u64, u64, Big) -> u64)(0, 0, 0, 0, 0, 0, Big { first: decoy.as_ptr(), second: 2, third: 3 })); }`
	const rustc = "rustc --edition 2021 -g -O -o t t.rs"
	checkAll(t, []oddity{
		{"Rust extern C", rustc, rust, "f", "big.second", "unsupported"},
		{"Rust extern C, in place", rustc, strings.Replace(rust, "p + q", "big.third + p + q", 1), "f", "big.second", "2"},
		{"Go 1.16 lists an empty one late", "with go1.16 go build -o t t.go", `package main
			//go:noinline
			func f(a int, z struct{}, b int) int { return a + b }
			func main() { f(1, struct{}{}, 2) }`, "main.f", "b;$arg2", "2 unsupported"},
		{"Go 1.16 hides a blank in padding", "with go1.16 go build -o t t.go", `package main
			//go:noinline
			func f(a uint16, _ uint32, b uint32, c uint32, d uint64) (sum uint64) { return uint64(a) + uint64(b+c) + d }
			func main() { f(1, 2, 3, 4, 5) }`, "main.f", "b;c", "3 4"},
		{"Go 1.16 aligns by an empty one", "with go1.16 go build -gcflags='-N -l' -o t t.go", `package main
			func f(a uint16, z [0]func(), b int32, c int16, d complex64) (ok bool) { return b > 0 }
			func main() { f(1, [0]func(){}, 2, 3, 4) }`, "main.f", "b;c", "2 3"},
		{"clang loads it first", "with clang22 clang -g -O2 -o t t.c", noinline + `
			FN long f(long a, long b, long c, long d, long e, long f, _Bool g) { z = 0; return g; }
			long (*volatile call)(long, long, long, long, long, long, _Bool) = f;
			int main(void) { long (*c)(long, long, long, long, long, long, _Bool) = call; return c(0, 0, 0, 0, 0, 0, 1) != c(0, 0, 0, 0, 0, 0, 0) + 1; }`,
			"f", "g", "true false"},
	})
}

func TestAssignmentsThatTheCompilerLeftOut(t *testing.T) {
	const parameter = noinline + `__attribute__((weak)) void note(int n) {}
		FN void f(short a, int b) {
			for (int i = 0; i < b; i++) note(b);
			a = (unsigned long)a + 79;
			note(0);
			note(1);
		}
		int main(void) { z = 5; f(z, z); }`
	const global = noinline + `int g = 1, h;
		FN void f(int a) {
			g = a;
			h = a + z;
			g = h * a;
		}
		int main(void) { f(z + 5); }`
	checkAll(t, []oddity{
		{"parameter", "clang -g -O2 -o t t.c", parameter, "t.c:7", "a;b", "optimized_out 5"},
		{"global", "gcc -g -O2 -o t t.c", global, "t.c:6", "g;z", "optimized_out 0"},
		{"global, unoptimized", "gcc -g -o t t.c", global, "t.c:6", "g", "5"},
	})
}

func TestNamesThatMeanTwoThings(t *testing.T) {
	const cxx = noinline + `#include <string>
		struct A { int n = 1; }; struct B { int n = 2; }; struct Both : A, B {};
		struct L : A {}; struct R : A { R() { n = 3; } }; struct Twice : L, R {};
		struct VL : virtual A {}; struct VR : virtual A {}; struct Once : VL, VR {};
		FN void f(Both *both, Twice *twice, Once *once, Both *none) { z = 0; }
		int main() { Both b; Twice t; Once o; f(&b, &t, &o, nullptr); }`
	const build = "g++ -g -o t t.cc"
	checkAll(t, []oddity{
		{"two bases", build, cxx, "f", "both->n;((A *)both)->n;((B *)both)->n;(B *)none", "unsupported 1 2 0"},
		{"one base twice", build, cxx, "f", "twice->n;((R *)twice)->n", "unsupported 3"},
		{"a virtual base", build, cxx, "f", "once->n;((A *)once)->n", "1 1"},
	})
}
