package runtime

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"probescript/internal/value"
	"probescript/resolver"
	"probescript/test/fixture"
)

// stackProgram is the program "t", built from testdata/stack, and a back end to trace it with.
type stackProgram struct {
	*testing.T
	dir, backend string
	files        *resolver.Resolver
}

func onStackProgram(t *testing.T, name, script string, test func(stackProgram)) {
	t.Run(name, func(t *testing.T) {
		fixture.NeedRoot(t)
		t.Parallel()
		dir, files := t.TempDir(), resolver.New(resolver.Config{})
		check(t, os.CopyFS(dir, os.DirFS("testdata/stack")))
		fixture.Sh(t, dir, script)
		for _, b := range drivers {
			t.Run(b.Name, func(t *testing.T) { test(stackProgram{t, dir, b.Name, files}) })
		}
	})
}

// run runs the program once for each way, with a probe at each of the points, and returns the events when all have exited.
func (p stackProgram) run(points string, exprs []string, ways ...string) (events []*Event) {
	p.Helper()
	var sites []resolver.Site
	for point := range strings.FieldsSeq(points) {
		found, err := p.files.Resolve(resolver.Query{Spec: filepath.Join(p.dir, "t") + ":" + point, Exprs: exprs, MaxString: 20000})
		check(p.T, err)
		sites = append(sites, found.Sites...)
	}
	trace, err := New(Config{Backend: p.backend, Resolver: p.files})
	check(p.T, err)
	p.Cleanup(func() { check(p.T, trace.Close()) })
	_, err = trace.Attach("stack", sites)
	check(p.T, err)
	_, err = trace.Start(Command{Argv: append([]string{"sh", "-c", `cd "$0"; for way; do ./t $way; done`, p.dir}, ways...)})
	check(p.T, err)
	for timeout := time.After(patience); !trace.Ended(); {
		select {
		case <-trace.Ready():
		case <-timeout:
			p.Fatalf("still waiting after %d events", len(events))
		}
		for e := range trace.Events() {
			events = append(events, e)
		}
	}
	check(p.T, trace.Stop())
	return events
}

// wantStacks wants the first values of the events to match the patterns, as spell gives them.
func (p stackProgram) wantStacks(events []*Event, patterns ...string) {
	p.Helper()
	if len(events) != len(patterns) {
		p.Fatalf("%d events, want %d", len(events), len(patterns))
	}
	for i, e := range events {
		if got := p.spell(e.Value(0)); !regexp.MustCompile("^" + patterns[i] + "$").MatchString(got) {
			p.Errorf("the stack is\n%.600s\nwant\n%s", got, patterns[i])
		}
	}
}

var lastName = regexp.MustCompile(`\w+$`)

// spell returns the functions of a stack, "?" for each that has no name, and why it was cut. Where one function of
// the fixture calls another, it checks that the caller's line names the callee.
func (p stackProgram) spell(stack value.Value) string {
	p.Helper()
	var words []string
	callee := ""
	for _, frame := range stack.Items {
		name, file, line := frame.Members[0].Value.Text, frame.Members[1].Value.Text, frame.Members[2].Value.Bits
		if words = append(words, cmp.Or(name, "?")); filepath.Dir(file) != p.dir {
			callee = ""
			continue
		}
		source, err := os.ReadFile(file)
		check(p.T, err)
		if text := strings.Split(string(source), "\n")[line-1]; !strings.Contains(text, callee) {
			p.Errorf("%s calls %s at line %d, which is %q", name, callee, line, text)
		}
		callee = lastName.FindString(name)
	}
	if stack.Why.Code != "" {
		words = append(words, fmt.Sprintf("%s: %s", stack.Why.Code, stack.Why.Sentence))
	}
	return strings.Join(words, " ")
}

// The frames of libc have names only where its debug information is installed.
const (
	toStart  = `main \S+ __libc_start_main _start`
	inLibc   = `(\S+ ){1,6}`
	pastCopy = "truncated: the rest lies outside the copy of the stack"
)

const i386Compiler = "i686-linux-gnu-gcc -Wl,-I/usr/i686-linux-gnu/lib/ld-linux.so.2,-rpath=/usr/i686-linux-gnu/lib"

var onlyStack = []string{"$stack"}

func TestStacksOfC(t *testing.T) {
	for name, compiler := range map[string]string{
		"gcc -O0":     "gcc -g",
		"gcc -O2":     "gcc -g -O2 -fomit-frame-pointer",
		"clang -O2":   "clang -g -O2 -fomit-frame-pointer -fuse-ld=lld",
		"debug_frame": "gcc -g -O2 -fomit-frame-pointer -fno-asynchronous-unwind-tables -no-pie",
		"i386":        i386Compiler + " -g -O2 -fomit-frame-pointer",
	} {
		script := fmt.Sprintf("%s -pthread -o t t.c; %[1]s -shared -fPIC -o plugin.so plugin.c", compiler)
		onStackProgram(t, name, script, func(p stackProgram) {
			ways := [][]string{
				{"chain", "leaf folded aligned chain " + toStart},
				{"last", "leaf quit last " + toStart},
				{"wide", "leaf (deep ){20,40}" + pastCopy},
				{"deep", "leaf (deep ){300,}truncated: .*"},
				{"qsort", "leaf compare " + inLibc + toStart},
				{"thread", `leaf worker \S+ \S+`},
				{"plugin", "leaf plugin " + toStart},
				{"crash", `leaf handler \S+ crash ` + toStart},
				{"raise", `leaf handler \S+ ` + inLibc + "raise " + toStart},
				{"alternate", `leaf handler \S+ crash truncated: the signal was handled on an alternate stack`},
				{"fiber", "leaf fiber (__start_context|.*truncated: .*)"},
				{"children", "leaf worker " + toStart, "leaf quit last " + toStart},
			}
			var names, patterns []string
			for _, way := range ways {
				names, patterns = append(names, way[0]), append(patterns, way[1:]...)
			}
			p.wantStacks(p.run("leaf", onlyStack, names...), patterns...)
		})
	}
}

func TestStacksAtOtherSites(t *testing.T) {
	onStackProgram(t, "gcc", "gcc -g -O2 -fomit-frame-pointer -pthread -o t t.c", func(p stackProgram) {
		p.wantStacks(p.run("folded", onlyStack, "chain"), "folded aligned chain "+toStart)
		p.wantStacks(p.run("folded:3", onlyStack, "chain"), "folded aligned chain "+toStart)
		p.wantStacks(p.run("aligned%return", onlyStack, "chain"), "aligned chain "+toStart)

		inVDSO := p.run("leaf", onlyStack, "vdso")
		p.wantStacks(inVDSO, `leaf handler \S+ `+inLibc+"clock_getres "+toStart)
		want(p.T, "where the fault was", []string{inVDSO[0].Value(0).Items[3].Members[4].Value.Text}, "[vdso]")

		// The copy leaves room for a long string, even when it could fill its own.
		beside := p.run("leaf", []string{"$stack", "way"}, "wide")
		p.wantStacks(beside, "leaf (deep ){20,}"+pastCopy)
		want(p.T, "the string", []string{beside[0].Value(1).Text}, "wide")

		// The kernel cannot probe an instruction with a lock prefix, so the probe goes on the one before it.
		moved := p.run("locked:2", onlyStack, "locked")
		p.wantStacks(moved, "locked "+toStart)
		if probe, place := moved[0].Site().Address, moved[0].Value(0).Items[0].Members[3].Value.Bits; uint64(probe) >= place {
			p.Errorf("the probe of %#x is at %v", place, probe)
		}
	})
}

// A frame pointer is pushed, set and popped on the way, and an entry of the PLT moves the stack pointer by an expression.
func TestStacksAtEveryInstruction(t *testing.T) {
	for name, compiler := range map[string]string{"gcc": "gcc", "clang": "clang", "i386": i386Compiler} {
		onStackProgram(t, name, compiler+" -g -O2 -fno-omit-frame-pointer -Wl,-z,lazy -pthread -o t t.c", func(p stackProgram) {
			for _, c := range []struct{ symbol, way, pattern string }{
				{"aligned", "chain", "(folded )?aligned chain " + toStart},
				{"qsort@plt", "qsort", `\? ` + toStart},
			} {
				list := `objdump -d --no-show-raw-insn t | awk '/<` + c.symbol + `>:/ {on=1; next} !NF {on=0} on && !/nop|xchg|eiz|lea +0x0\(/ {print "0x" $1}' | tr -d :`
				events := p.run(fixture.Sh(p.T, p.dir, list), onlyStack, c.way)
				p.wantStacks(events, slices.Repeat([]string{c.pattern}, max(len(events), 3))...)
			}
		})
	}
}

func TestAStackEndsWhereItsTablesDo(t *testing.T) {
	onStackProgram(t, "gcc", "gcc -O2 -fno-asynchronous-unwind-tables -pthread -o t t.c", func(p stackProgram) {
		p.wantStacks(p.run("leaf", onlyStack, "chain"), "leaf aligned truncated: the last frame has no unwind information")
	})
}

func TestARebuiltProgramNamesNoFrames(t *testing.T) {
	onStackProgram(t, "gcc", "gcc -g -O2 -pthread -o t t.c", func(p stackProgram) {
		events := p.run("leaf", onlyStack, "chain")
		fixture.Sh(p.T, p.dir, "rm t; gcc -g -O1 -pthread -Wl,--build-id=uuid -o t t.c") // a new build for each back end
		p.wantStacks(events, "leaf truncated: the caller is in no file that could be read")
	})
}

func TestStacksOfCPlusPlus(t *testing.T) {
	for _, compiler := range []string{"g++ -g", "g++ -g -O2", "clang++ -g -O2"} {
		onStackProgram(t, compiler, compiler+" -o t t.cc", func(p stackProgram) {
			p.wantStacks(p.run("shop::leaf", onlyStack, "-"), "shop::leaf shop::Cart<int>::add shop::Cart<int>::fill "+toStart)
		})
	}
	onStackProgram(t, "symbols alone", "g++ -O2 -o t t.cc", func(p stackProgram) {
		p.wantStacks(p.run("shop::leaf", onlyStack, "-"), "shop::leaf shop::Cart<int>::fill "+toStart)
	})
}

func TestStacksOfRust(t *testing.T) {
	for _, compiler := range []string{"rustc -g", "rustc -g -O"} {
		onStackProgram(t, compiler, compiler+" t.rs", func(p stackProgram) {
			p.wantStacks(p.run("t::leaf", onlyStack, "-"), "t::leaf t::Cart::add t::Cart::fill t::main .*std::rt::lang_start.* "+toStart)
		})
	}
}

func TestStacksOfGo(t *testing.T) {
	for name, command := range map[string]string{
		"optimized":    "go build",
		"unoptimized":  "go build -gcflags='-N -l'",
		"stripped":     "go build -ldflags='-s -w'",
		"stripped pie": "CGO_ENABLED=1 CC=gcc go build -buildmode=pie -ldflags='-s -w -linkmode=external'",
		"i386":         "GOARCH=386 go build -ldflags='-s -w'",
	} {
		onStackProgram(t, name, command+" -o t t.go", func(p stackProgram) {
			const inFolded = `main.folded main.\(\*cart\).fill main.worker runtime.goexit`
			const inPanic = `main.leaf main.rescue runtime.gopanic (\S+ )?runtime.sigpanic main.crash main.main runtime.main runtime.goexit`
			// The first call grows the new goroutine's stack.
			events := p.run("main.leaf", []string{"$stack", "$arg1:s32"}, "-")
			p.wantStacks(events, "main.leaf "+inFolded, "main.leaf "+inFolded, inPanic)
			want(p.T, "the arguments", []uint64{events[0].Value(1).Bits, events[1].Value(1).Bits, events[2].Value(1).Bits}, 7, 8, 9)
			frames := events[2].Value(0).Items
			want(p.T, "the line of the fault", []uint64{frames[len(frames)-4].Members[2].Value.Bits}, 40)

			p.wantStacks(p.run("main.leaf:3", onlyStack, "-"), "main.leaf "+inFolded, "main.leaf "+inFolded, inPanic)
			events = p.run("t.go:15", onlyStack, "-")
			p.wantStacks(events, inFolded, inFolded)
			want(p.T, "the line's function", []string{events[0].Site().Func}, "main.folded")
		})
	}
}

func TestStackWithoutAScope(t *testing.T) {
	fixture.NeedRoot(t)
	dir := fixture.Dir(t, map[string]string{"t.c": "int leaf(void) { return 0; }\nint main(void) { return leaf(); }\n"})
	fixture.Sh(t, dir, "gcc -g -o t t.c")
	trace, err := New(Config{})
	check(t, err)
	t.Cleanup(func() { check(t, trace.Close()) })
	found, err := trace.config.Resolver.Resolve(resolver.Query{Spec: dir + "/t:leaf", Exprs: []string{"$stack"}})
	check(t, err)
	_, err = trace.Attach("stack", found.Sites)
	check(t, err)
	check(t, trace.Live())
	fixture.Sh(t, dir, "./t")
	check(t, trace.Stop())
	stackProgram{T: t, dir: dir}.wantStacks(slices.Collect(trace.Events()), "leaf main .*")
}
