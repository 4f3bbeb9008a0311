package resolver

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"probescript/internal/private"
	"probescript/test/fixture"
)

// mnemonicAt asks objdump for the instruction at an address.
func mnemonicAt(t *testing.T, tools, path string, at uint64) string {
	listing := fixture.Sh(t, filepath.Dir(path), fmt.Sprintf("%sobjdump -d --no-show-raw-insn --start-address=%d --stop-address=%d t", tools, at, at+15))
	return regexp.MustCompile(fmt.Sprintf(`(?m)^\s*%x:\s+(\S+)`, at)).FindStringSubmatch(listing)[1]
}

func TestAPointMovesOnlyWhereThatIsProved(t *testing.T) {
	const source = `__attribute__((noipa)) int use(int n) { return n; }
__attribute__((noipa)) int calls(int x) { return use(x) + x; }
__attribute__((noipa)) int tests(int x) { return x > 3 ? use(x) : use(x + 9) + 1; }
__attribute__((noipa)) int crashes(int *p) { return use(*p); }
__attribute__((noipa)) int forgets(int x) { return use(7); }
__attribute__((noipa)) int lines(int x, int y) {
  use(x);
  x = 5;
  if (y > 2)
    y = use(y);
  do
    y = y - 1;
  while (use(y) > 0);
  return x;
}
__attribute__((noipa)) int scales(int x, int y) { return use(x * 1000 + (y >> 3)); }
__attribute__((noipa)) int chooses(int x, int y, int z) { return use(y > z ? -x : z); }
__attribute__((noipa)) int divides(int x, int y, int z) { return use(y / z); }
__attribute__((noipa)) int guarded(int x) { volatile char room[64]; room[0] = x; return use(x) + room[0]; }
__asm__(".globl by_hand; .type by_hand, %function; by_hand: " BY_HAND "; .size by_hand, .-by_hand");
int main(void) {}`
	const (
		x86, arm64 = "", "aarch64-linux-gnu-"
		stays      = ""
	)
	byHand := map[string]string{x86: `mov %rdi,%rax; jmp use`, arm64: `mov x9, x0; b use`}
	built := map[string]string{}
	for _, c := range []struct{ tools, flags, point, expr, want string }{
		{x86, "-O2 -fcf-protection", "calls", "x", "push"},
		{x86, "-O2 -fcf-protection", "calls", "$stack", "push"},
		{x86, "-O2 -fcf-protection", "calls+0", "x", stays},
		{x86, "-O2 -fcf-protection", "calls+4", "x", "already push"},
		{x86, "-O2", "tests", "x", "jle|jg"},
		{x86, "-O2", "tests", "%flags", stays},
		{x86, "-O2", "crashes", "p", stays},
		{x86, "-O2", "forgets", "x", stays},
		{x86, "-O2", "forgets", "%si", "jmp"},
		{x86, "-O2", "scales", "%dx", "jmp"},
		{x86, "-O2", "scales", "y", stays},
		{x86, "-O2", "chooses", "y", "jmp"},
		{x86, "-O2", "chooses", "x", stays},
		{x86, "-O2", "divides", "%cx", stays},
		{x86, "-O2 -fstack-protector-strong", "guarded", "x", "call"},
		{x86, "-O2", "by_hand", "%si", stays},
		{x86, "-O0", "lines:1", "x", "call"},
		{x86, "-O0", "lines:2", "x", stays},
		{x86, "-O0", "lines:2", "y", stays},
		{x86, "-O0", "lines:3", "y", "jle"},
		{x86, "-O0", "lines:6", "y", stays},
		{x86, "-O0", "lines:6", "x", stays},
		{x86, "-O0", "lines:7", "x", "call"},
		{arm64, "-O2 -mbranch-protection=standard", "calls", "x", "bl"},
		{arm64, "-O2 -mbranch-protection=standard", "calls", "$stack", stays},
		{arm64, "-O2", "crashes", "p", stays},
		{arm64, "-O2", "forgets", "x", stays},
		{arm64, "-O2", "by_hand", "%x1", stays},
		{arm64, "-O0", "lines:1", "x", "bl"},
		{arm64, "-O0", "lines:2", "x", stays},
		{arm64, "-O0", "lines:2", "y", stays},
		{arm64, "-O0", "lines:3", "y", `b\.le`},
	} {
		compiler := fmt.Sprintf(`%sgcc -g %s -DBY_HAND='"%s"'`, c.tools, c.flags, byHand[c.tools])
		if built[compiler] == "" {
			built[compiler] = fixture.C(t, compiler, source)
		}
		result, err := New(Config{}).Resolve(Query{Spec: built[compiler] + ":" + c.point, Exprs: []string{c.expr}})
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		got, point := stays, private.Of(&result.Sites[0]).Points[0]
		if point.UserCode().Emulated {
			got = "already " + mnemonicAt(t, c.tools, built[compiler], uint64(point.Address))
		}
		if move := point.UserCode().Cheaper; move != nil {
			got = mnemonicAt(t, c.tools, built[compiler], uint64(move.Address))
		}
		if !regexp.MustCompile("^(" + c.want + ")$").MatchString(got) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// tracing returns some programs, with the one at a path as their executable.
func tracing(path string, programs Programs) Programs {
	programs.Executables = append(programs.Executables, File{Name: path, Path: path})
	return programs
}

func TestAnOfflineQueryIsOfferedNothingCheaper(t *testing.T) {
	path := fixture.C(t, "gcc -g -O0", "void g(void) {}\nint f(int x) {\ng(); return x; }\nvoid h(int x) { x = 1;\nf(x); }\nint main(void) {}")
	for _, point := range []string{"h:1", "f%return"} {
		for _, offline := range []bool{false, true} {
			result, err := New(Config{}).Resolve(Query{Spec: path + ":" + point, Exprs: []string{}, Offline: offline, Programs: tracing(path, Programs{})})
			fixture.Must(t, err)
			if first := private.Of(&result.Sites[0]).Points[0]; (first.UserCode().Cheaper == nil && private.Of(&result.Sites[0]).ReturnProbe == nil) != offline {
				t.Errorf("%s, offline %v: got %v and %v", point, offline, first.UserCode().Cheaper, private.Of(&result.Sites[0]).ReturnProbe)
			}
		}
	}
}

func TestTheKernelsReturnProbeIsOfferedOnlyWhereItIsSafe(t *testing.T) {
	const source = `#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#define F __attribute__((noipa)) long
jmp_buf back;
F safe_leaf(long x) { return x + 1; }
F safe_caller(long x) { return safe_leaf(x) * safe_leaf(x + 1); }
F safe_tail(long x) { return safe_leaf(x * 3); }
F safe_length(char *s) { char copy[40]; strcpy(copy, s); return strlen(copy) + safe_leaf(1); }
F recursive(long x) { return x < 2 ? x : recursive(x - 1) ^ safe_leaf(recursive(x - 2)); }
F by_pointer(long (*f)(long)) { return f(1) + 1; }
F library(long x) { return printf("%ld", x) + 1; }
F jumps(long x) { if (x) longjmp(back, 1); return 1; }
F looks(void) { return (long)__builtin_return_address(0); }
F calls_one_that_looks(void) { return looks() + 1; }
F walks(void) { return (long)__builtin_frame_address(0); }
F enters_kernel(void) { long r = 39; __asm__ volatile("syscall" : "+a"(r) : : "rcx", "r11"); return r; }
F switches(long to) { __asm__ volatile("mov %0, %%rsp" : : "r"(to)); return 1; }
int main(void) { MAIN; }`
	for flags, everSafe := range map[string]bool{
		"-O0 -DMAIN=": true,
		"-O2 -fstack-protector-all -fcf-protection -DMAIN=": true,
		"-O2 '-DMAIN=sigaltstack(0, 0)'":                    false,
		"-O2 '-DMAIN=signal(8, 0)'":                         false,
		"-O2 '-DMAIN=dlopen(0, 0)'":                         false,
		"-O2 '-DMAIN=execv(0, 0)'":                          false,
		"-O2 '-DMAIN=getpwnam(0)'":                          false,
		"-O2 '-DMAIN=mmap(0, 0, 0, 0, 0, 0)'":               true, // it handles no signal
		"-O2 '-DMAIN=system(0)'":                            false,
		"-O2 '-DMAIN=backtrace(0, 0)'":                      false,
	} {
		path := fixture.C(t, "gcc -g -w "+flags, source)
		result, err := New(Config{}).Resolve(Query{Spec: path + ":*@t.c%return", Exprs: []string{}, Programs: tracing(path, Programs{})})
		if err != nil || len(result.Sites) < 13 {
			t.Fatalf("%s: %d sites, %v", flags, len(result.Sites), err)
		}
		for _, site := range result.Sites {
			if got, want := private.Of(&site).ReturnProbe != nil, everSafe && strings.HasPrefix(site.Func, "safe_"); got != want && site.Func != "main" {
				t.Errorf("%s: %s is taken for safe: %v", flags, site.Func, got)
			}
		}
	}
}

func TestAProfilersLibraryRulesOutTheKernelsReturnProbe(t *testing.T) {
	dir := t.TempDir()
	fixture.Sh(t, dir, `echo 'int backtrace(); void on_tick(void) { void *pcs[9]; backtrace(pcs, 9); }' | gcc -shared -fPIC -o libticks.so -xc -
echo 'void on_tick(); void start(void) { on_tick(); }' | gcc -shared -fPIC -o libbetween.so -xc - -L. -lticks -Wl,-rpath,$PWD
echo 'int f(int x) { return x; } int main(void) {}' > t.c
gcc -g -o plain t.c
gcc -g -o maths t.c -Wl,--no-as-needed -lm
g++ -g -o cxx -xc t.c -Wl,--no-as-needed
gcc -g -o linked t.c -Wl,--no-as-needed -L. -lbetween -Wl,-rpath,$PWD`)
	library := dir + "/libticks.so"
	for _, c := range []struct {
		name, program string
		programs      Programs
		safe          bool
	}{
		{"none", "plain", Programs{}, true},
		{"the C++ library", "cxx", Programs{}, true},
		{"another program too", "plain", tracing(dir+"/maths", Programs{}), false},
		{"an auditor", "plain", Programs{Settings: []Setting{{Env: []string{"LD_AUDIT=" + library}}}}, false},
		{"linked", "linked", Programs{}, false},
		{"preloaded", "plain", Programs{Settings: []Setting{{Env: []string{"LD_PRELOAD=" + library}}}}, false},
		{"loaded", "plain", Programs{Loaded: []File{{Name: library, Path: library}}}, false},
	} {
		result, err := New(Config{}).Resolve(Query{Spec: dir + "/" + c.program + ":f%return", Programs: tracing(dir+"/"+c.program, c.programs)})
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		if got := private.Of(&result.Sites[0]).ReturnProbe != nil; got != c.safe {
			t.Errorf("%s: f is taken for safe: %v", c.name, got)
		}
	}
}
