package resolver

import (
	"strings"
	"testing"

	"probescript/internal/bound"
	"probescript/test/fixture"
)

func TestFoldedFunctionsAreNamedAndAliasesAreNot(t *testing.T) {
	const source = `
__attribute__((noinline)) int one(int n) { return n * 77; }
__attribute__((noinline)) int two(int n) { return n * 77; }
__attribute__((noinline)) int own(int n) { return n * 78; }
int alias(int) __attribute__((alias("own")));
int main(int argc, char **argv) { return one(argc) + two(argc + 1) + alias(argc); }`
	for _, compiler := range []string{
		"clang -g -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all",
		"gcc -g -Os -flto",
	} {
		path := fixture.C(t, compiler, source)
		for name, want := range map[string]bool{"one": true, "two": true, "own": false} {
			result, err := New(Config{}).Resolve(Query{Spec: path + ":" + name})
			if got := strings.Contains(doubts(result), "one, two were folded"); err != nil || got != want || !want && weakest(result) != bound.Exact {
				t.Errorf("%s, %s: doubts %q, error %v", compiler, name, doubts(result), err)
			}
		}
	}
}

func TestFoldedFunctionsAreNamedThoughTheLinkerRemovesTheirSymbols(t *testing.T) {
	fixture.Need(t, "ld.gold")
	dir := fixture.Dir(t, map[string]string{
		"a.c": `
static int one(int n) { return n * 77; }
static int two(int n) { return n * 77; }
static int own(int n) { return n * 78; }
int other(int);
int main(int argc, char **argv) { return one(argc) + two(argc) + own(argc) + other(argc); }`,
		"b.c": `
static int three(int n) { return n * 77; }
int other(int n) { return three(n); }`,
	})
	fixture.Sh(t, dir, "gcc -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all -o t a.c b.c")
	for name, want := range map[string]bound.Kind{"one": bound.About, "two": bound.About, "three": bound.About, "own": bound.Exact} {
		result, err := New(Config{}).Resolve(Query{Spec: dir + "/t:" + name})
		if err != nil || weakest(result) != want {
			t.Errorf("%s: doubts %q, error %v", name, doubts(result), err)
		}
	}
}

func TestThePaddedCallOfTLSGetAddrIsRefused(t *testing.T) {
	path := fixture.C(t, "gcc", `__asm__(".type f, @function; f: nop; .byte 0x66, 0x66, 0x48; call main; ret; .size f, .-f"); int main(void) {}`)
	if _, err := New(Config{}).Resolve(Query{Spec: path + ":f+1"}); err == nil || !strings.Contains(err.Error(), "operand-size prefix") {
		t.Errorf("got %v", err)
	}
}

func TestRecursionThatBecameALoopIsNamedHoweverOftenItIsInlined(t *testing.T) {
	path := fixture.C(t, "gcc -g -O3", `
volatile int calls;
static int fib(int n) { calls++; return n < 2 ? n : fib(n - 1) + fib(n - 2); }
int main(void) { return fib(calls + 10); }`)
	result, err := New(Config{}).Resolve(Query{Spec: path + ":fib"})
	if err != nil || !strings.Contains(doubts(result), "made a loop of the recursion in fib") {
		t.Errorf("doubts %q, error %v", doubts(result), err)
	}
}

func TestAWayPastTheEntryOfAnInlinedCallIsNamed(t *testing.T) {
	const source = `struct meta { int flags, is_new; };
struct table { struct meta *meta; };
void note(int);
static void describe(struct table *t) {
  struct meta *meta = t->meta;
  if (meta) {
    note(meta->flags);
    note(1);
    note(2);
  }
  note(3);
}
void visit(struct table *t) {
  if (t->meta && t->meta->is_new)
    note(0);
  describe(t);
}`
	for flags, isBypassed := range map[string]bool{"-O2": true, "-O2 -fno-thread-jumps -fno-tree-dominator-opts": false} {
		result, err := New(Config{}).Resolve(Query{Spec: fixture.C(t, "gcc -g -shared -fPIC "+flags, source) + ":describe"})
		if err != nil || strings.Contains(doubts(result), "some paths skip its first instruction") != isBypassed {
			t.Errorf("%s: doubts %q, error %v", flags, doubts(result), err)
		}
	}
}
