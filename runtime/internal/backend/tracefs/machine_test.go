package tracefs

import (
	"encoding/binary"
	"regexp"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

func TestValuesBehindSoundNullAndWildPointers(t *testing.T) {
	program := compile(t, "gcc", `
		struct node { int n; struct node *next; const char *name; };
		int global = -5, zero;
		PROBED void f(struct node *p) {}
		int main(void) {
			char *hole = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			struct node last = {0, 0, ""}, mid = {7, &last, "mid"}, first = {1, &mid, "first"};
			struct node wild = {2, (void *)hole, hole}, token = {3, (void *)-73L, (char *)-70L};
			step();
			f(&first); f(&mid); f(&last); f(&first); f(&wild); f(&token); f(0); f((void *)hole);
		}`)
	f, p := symbol(t, program, "f"), plan.NonNull{X: arg1}
	global := func(name string) plan.Expr {
		at := int64(symbol(t, program, name).Address - f.Address)
		return plan.Extract{X: load(plan.Reg(arch.AMD64.PC), at, 4), Bits: 32, Signed: true}
	}
	next := func(p plan.Expr) plan.Expr { return plan.NonNull{X: load(p, 8, 8)} }
	captures := words(load(p, 0, 4), load(next(p), 0, 4), load(next(next(p)), 0, 4), global("global"), global("zero"))
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(with(f, append(captures, cString(plan.NonNull{X: load(p, 16, 8)}, 4))...))
	c.finish()
	equal(t, tr.lines(),
		`1 7 0 -5 0 truncated"firs"`,
		`7 0 null -5 0 "mid"`,
		`0 null null -5 0 ""`,
		`1 7 0 -5 0 truncated"firs"`,
		`2 unreadable unreadable -5 0 unreadable`,
		`3 unreadable unreadable -5 0 unreadable`,
		`null null null -5 0 null`,
		`unreadable unreadable unreadable -5 0 unreadable`)
}

func TestStringsOnColdPagesAndPastTheKernelsRoom(t *testing.T) {
	program := compile(t, "gcc", `
		static const struct { char before[1 << 19], word[16], after[1 << 19]; } blob = {{1}, "marmalade", {1}};
		static char huge[9000];
		PROBED void f(const char *a, const char *b) {}
		int main(void) {
			memset(huge, 'x', sizeof huge - 1);
			step();
			f(blob.word, huge + 7000); f("short", huge); f(huge, "short");
		}`)
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(with(symbol(t, program, "f"), cString(arg1, 1024), cString(arg2, 1024)))
	c.finish()
	got := strings.Join(tr.lines(), "\n")
	want := `^"marmalade" truncated"x{1000}x{24}"\n"short" unsupported\nunsupported unsupported$`
	if !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got\n%s\nwant %s", got, want)
	}
}

func TestBytesOfALengthKnownAtTheHit(t *testing.T) {
	program := compile(t, "gcc", `
		PROBED void f(const char *p, long n) {}
		int main(void) {
			char *p = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			memset(p, 'y', 4096);
			memcpy(p, "a\0b", 3);
			mprotect(p + 4096, 4096, PROT_NONE);
			step();
			f(p, 3); f(p + 8, 700); f(p + 8, 3000); f(p + 4088, 8); f(p + 4088, 9); f(0, 0);
		}`)
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(with(symbol(t, program, "f"), plan.Capture{Kind: plan.Bytes, From: arg1, Len: arg2, Max: 1024}))
	c.finish()
	ys := func(n int) string { return `"` + strings.Repeat("y", n) + `"` }
	equal(t, tr.lines(), `"a\x00b"`, ys(700), "truncated"+ys(1024), ys(8), "unsupported", `""`)
}

func TestI386PointersAreFollowedOnlyWhereTheKernelGetsThemRight(t *testing.T) {
	program := compile(t, "i686-linux-gnu-gcc -static", `
		PROBED void f(int a, long long b, const char *s, int after) {}
		int main(void) { step(); f(-7, 5000000000LL, "plum", 0); f(0, 9, "pear", 1); }`)
	slot := func(n int64, size uint8) plan.Expr {
		return plan.Load{Addr: plan.Extract{X: plus(plan.Reg(arch.I386.SP), n), Bits: 32}, Size: size}
	}
	c := start(t, program)
	tr := open(t, false, c)
	captures := words(plan.Extract{X: slot(4, 4), Bits: 32, Signed: true}, slot(8, 8))
	tr.attach(with(symbol(t, program, "f"), append(captures, cString(slot(16, 4), 64))...))
	c.finish()
	equal(t, tr.lines(), `-7 5000000000 "plum"`, `0 9 unsupported`)
}

func TestStackAndCapturesPastTheLimits(t *testing.T) {
	program := compile(t, "gcc", `
		PROBED void f(long *v, long b, long c, long d, long e, long f, long onStack) {}
		int main(void) {
			long v[300];
			for (int i = 0; i < 300; i++) v[i] = i;
			step();
			f(v, 0, 0, 0, 0, 0, 0x5eed);
		}`)
	captures := []plan.Capture{{Kind: plan.Stack, Max: 100}}
	for i := range int64(300) {
		captures = append(captures, plan.Capture{From: load(arg1, 8*i, 8)})
	}
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(with(symbol(t, program, "f"), captures...))
	c.finish()
	hit := tr.Hits()[0]
	if name := string(hit.Comm[:2]); name != "t\x00" || int(hit.PID) != c.Process.Pid || hit.TID != hit.PID {
		t.Errorf("the hit is of %q, %d/%d", name, hit.PID, hit.TID)
	}
	r := plan.Record{Captures: len(captures), Data: hit.Data}
	if stack, _ := r.Bytes(0); len(stack) != 100 || binary.LittleEndian.Uint64(stack[8:]) != 0x5eed {
		t.Errorf("the stack is %x", stack)
	}
	for i := range 300 {
		n, fault := r.Word(1 + i)
		if right := fault == plan.OK && n == uint64(i); !right && (i < 100 || fault != plan.Unsupported) {
			t.Errorf("v[%d] is %d, with fault %d", i, n, fault)
		}
	}
}
