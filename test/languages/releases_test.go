//go:build toolchains

package languages

import "testing"

// relabel returns a command that changes a compiler's name in ./t to another of the same length.
func relabel(from, to string) string {
	return "\ncp t before && LC_ALL=C sed -i -E 's/" + from + "/" + to + "/g' t && ! cmp -s t before"
}

// A release that is not known gets what the file proves: places in DWARF, and conventions that the code bears out.
func TestReleasesThatAreNotKnown(t *testing.T) {
	const c = noinline + `struct pair { int m, n; };
		struct pair shown(int a), hidden(void), inner(void);
		#ifdef INNER
		struct pair inner(void) { return (struct pair){1, 2}; }
		#else
		FN struct pair shown(int a) { return (struct pair){a, 2 + z}; }
		FN struct pair hidden(void) { z = 0; struct pair p = inner(); z = 0; return p; }
		int main(void) { return shown(z + 1).n + hidden().n != 4; }
		#endif`
	const cxx = noinline + `struct Owner { long n; ~Owner() { z = 0; } };
		FN long f(long a, long b, long c, long d, long e, long f, Owner o) { z = a + b + c + d + e + f; return o.n; }
		int main() { return f(z, z, z, z, z, z, Owner{7}) != 7; }`
	const rust = `use std::hint::black_box as b;
		#[inline(never)] #[no_mangle] pub fn f(n: u32, s: &str) -> (u32, u32) { (n, b(s).len() as u32) }
		fn main() { b(b(f as fn(u32, &str) -> (u32, u32))(b(4), b("abc"))); }`
	const golang = `package main
		//go:noinline
		func f(n int, s string) int { println(s); return n + 1 }
		func main() { f(4, "abc") }`
	both := func(cc string) string {
		return cc + " -fcommon -g -O2 -c -DINNER -o inner.o t.c && " + cc + " -fcommon -g -O2 -o t t.c inner.o"
	}
	var (
		gcc30   = both("gcc") + relabel(`GNU C17 [0-9]{2}`, "GNU C17 30")
		clang40 = both("clang") + relabel(`clang version [0-9]{2}`, "clang version 40")
		tcc     = both("clang") + relabel(`clang version`, "tiny compiler")
		clangxx = "clang++ -g -O2 -o t t.cc"
		rustc   = "rustc --edition 2021 -g -O -o t t.rs"
		rust25  = rustc + relabel(`rustc version 1\.[0-9]{2}`, "rustc version 2.50")
		go140   = "go build -ldflags=-compressdwarf=false -o t t.go" + relabel(`go1\.[0-9]{2}`, "go1.40")
		bare    = "go build -ldflags='-s -w' -o t t.go"
		bare140 = bare + relabel(`go1\.[0-9]{2}`, "go1.40")
	)
	checkAll(t, []oddity{
		{"gcc 12", both("gcc"), c, "hidden%return", "$retval.n", "2"},
		{"gcc 30 shown", gcc30, c, "shown%return", "a;$retval.n", "1 2"},
		{"gcc 30 hidden", gcc30, c, "hidden%return", "$retval.n", "unsupported"},
		{"clang 40 shown", clang40, c, "shown%return", "a;$retval.n", "1 2"},
		{"clang 40 hidden", clang40, c, "hidden%return", "$retval.n", "unsupported"},
		{"another compiler shown", tcc, c, "shown%return", "a;$retval.n", "1 2"},
		{"another compiler hidden", tcc, c, "hidden%return", "$retval.n", "unsupported"},
		{"clang 14 class on the stack", clangxx, cxx, "f", "o.n", "7"},
		{"clang 40 class on the stack", clangxx + relabel(`clang version [0-9]{2}`, "clang version 40"), cxx, "f", "o.n", "unsupported"},
		{"rustc 2.5", rust25, rust, "f%return", "n;s;$retval.0", "4 abc unsupported"},
		{"go 1.40", go140, golang, "main.f%return", "n;s;$arg1;$goid;$retval", "4 abc unsupported 1 unsupported"},
		{"go 1.40 with another g", go140 + relabel("stackguard0", "stackguardZ"), golang, "main.f", "n;$goid", "4 unsupported"},
		{"go stripped", bare, golang, "main.f%return", "$arg1;$retval", "4 5"},
		{"go 1.40 stripped", bare140, golang, "main.f", "$arg1;%ax", "unsupported 4"},
		{"go 1.40 stripped returns", bare140, golang, "main.f%return", "$retval", "refused"},
	})
}
