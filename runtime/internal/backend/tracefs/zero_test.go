package tracefs

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"probescript/internal/plan"
)

// withAndWithoutStrings runs a test again as on a kernel where strings are not safe to fetch.
func withAndWithoutStrings(t *testing.T, test func(t *testing.T, safe bool)) {
	t.Run("strings", func(t *testing.T) { test(t, true) })
	t.Run("arrays", func(t *testing.T) {
		defer func(was func() bool) { mayFetchStrings = was }(mayFetchStrings)
		mayFetchStrings = func() bool { return false }
		test(t, false)
	})
}

func TestZerosAreReadWhereTheyCanBeProved(t *testing.T) {
	program := compile(t, "gcc", `
		struct s { long word; int half, other; char byte; long list[4]; long last; };
		PROBED void f(struct s **p, struct s *direct) {}
		int main(void) {
			char *pages = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			mprotect(pages, 4096, PROT_NONE);
			struct s *blank = (void *)(pages + 4096), *mixed = &(struct s){.half = 0x101, .last = -1};
			step();
			f(&blank, blank); f(&mixed, mixed);
		}`)
	fields := func(p plan.Expr) []plan.Capture {
		list := plan.Capture{Kind: plan.Bytes, From: plus(p, 24), Len: plan.Const(32), Max: 32}
		return append(words(load(p, 0, 8), load(p, 12, 4), load(p, 16, 1)), list)
	}
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(with(symbol(t, program, "f"), append(fields(load(arg1, 0, 8)), fields(arg2)...)...))
	c.finish()
	zeros := `0 0 0 "` + strings.Repeat(`\x00`, 32) + `"`
	equal(t, tr.lines(), zeros+" "+zeros, zeros+" "+zeros)
}

// Another thread takes away what leads to the values, and puts it back. Each hit leaves other bytes in the buffer.
func TestAReadThatFailsUnderARaceIsNoValue(t *testing.T) {
	program := compile(t, "gcc", `
		struct leaf { long v; char text[16]; int small; };
		struct node { struct leaf *leaf; } node, *volatile root = &node;
		static volatile int end;
		PROBED void f(struct node *volatile *root, struct leaf *direct) {}
		PROBED void litter(long a) {}
		static void *race(void *how) {
			struct leaf *leaf = node.leaf;
			while (!end) {
				if (*(char *)how == 'r') root = 0, root = &node;
				if (*(char *)how == 'l') *(void *volatile *)&node = 0, *(void *volatile *)&node = leaf;
				if (*(char *)how == 'p') mprotect(leaf, 4096, PROT_NONE), mprotect(leaf, 4096, PROT_READ);
			}
			return 0;
		}
		int main(int argc, char **argv) {
			pthread_t t;
			struct leaf *leaf = node.leaf = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			*leaf = (struct leaf){42, "0123456789abcdef", 7};
			step();
			pthread_create(&t, 0, race, argv[1]);
			for (int i = 0; i < 10000; i++) litter(0x5555555555555555), f(&root, leaf);
			end = 1;
		}`)
	leaf := load(load(arg1, 0, 8), 0, 8)
	captures := append(words(load(leaf, 0, 8), load(leaf, 24, 4), load(arg2, 0, 8)),
		plan.Capture{Kind: plan.Bytes, From: plus(leaf, 8), Len: plan.Const(16), Max: 16})
	var everyRegister []plan.Expr
	for _, r := range own.Registers {
		if own.KernelShows(r.Reg) {
			everyRegister = append(everyRegister, plan.Reg(r.Reg))
		}
	}
	for _, how := range []string{"root", "leaf", "protection"} {
		c := start(t, program, how)
		tr := open(t, false, c)
		tr.attach(with(symbol(t, program, "f"), captures...))
		open(t, false, c).attach(with(symbol(t, program, "litter"), words(everyRegister...)...))
		c.finish()
		seen := map[string]bool{}
		for _, line := range tr.lines() {
			for value := range strings.FieldsSeq(line) {
				seen[value] = true
			}
		}
		delete(seen, "null")
		delete(seen, "unreadable")
		delete(seen, "unsupported")
		equal(t, slices.Sorted(maps.Keys(seen)), `"0123456789abcdef"`, "42", "7")
	}
}

func TestStringsAreReadWhereTheKernelWouldOverrun(t *testing.T) {
	program := compile(t, "gcc", `
		static char huge[9000];
		PROBED void f(const char *a, const char *b) {}
		int main(void) { memset(huge, 'x', sizeof huge - 1); step(); f("plum", "\0pear"); f("1234", "12345"); f(huge, 0); }`)
	withAndWithoutStrings(t, func(t *testing.T, safe bool) {
		c := start(t, program)
		tr := open(t, false, c)
		tr.attach(with(symbol(t, program, "f"), cString(arg1, 4), cString(plan.NonNull{X: arg2}, 4)))
		c.finish()
		lines := tr.lines()
		equal(t, lines[:2], `"plum" ""`, `"1234" truncated"1234"`)
		if !safe {
			equal(t, lines[2:], `truncated"xxxx" null`)
		}
		fetched := slices.ContainsFunc(tr.Backend.(*tracer).live[0].layout.args, func(a arg) bool { return a.typ == stringType })
		equal(t, []bool{fetched}, safe)
	})
}

func TestKernelsThatCutStrings(t *testing.T) {
	for _, c := range []struct {
		release, description string
		want                 bool
	}{
		{"7.3.0", "#1 SMP", true},
		{"6.12.0", "", true},
		{"6.11.5", "", false},
		{"6.6.59-1-lts", "", true},
		{"6.1.0-26-amd64", "#1 SMP Debian 6.1.112-1 (2024-09-30)", false},
		{"6.1.0-28-amd64", "#1 SMP Debian 6.1.119-1 (2024-11-22)", true},
		{"6.11.0-17-generic", "#17~24.04.2-Ubuntu SMP Ubuntu 6.11.0-17.17~24.04.2-generic 6.11.11", true},
		{"5.15.0-91-generic", "#101~20.04.1-Ubuntu SMP", false},
		{"", "", false},
	} {
		if got := cutsStrings(c.release, c.description); got != c.want {
			t.Errorf("%s %s: got %v", c.release, c.description, got)
		}
	}
}
