package scripts_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"probescript/scripts"
	"probescript/test/fixture"
)

func TestUsage(t *testing.T) {
	t.Parallel()
	bad := map[string][]string{
		"trace": {"", "--no"}, "count": {"", "f g", "--no"}, "latency": {"", "f g", "--no"},
		"calltree": {"", "--time", "f --depth", "f --depth 0", "f --slower 4", "--no"}, "step": {"", "f g", "--no"},
		"slower": {"f", "f 40", "f ms", "f 4days", "f -1s", "--no 1s"}, "values": {"f", "f x y", "--no x"},
		"stacks": {"", "f out.png", "f a.svg b.svg", "--no"}, "leaks": {"f", "--all f"}, "throws": {"f"}, "opens": {"f"},
		"pycalls": {"--all", "a b"},
	}
	b := bench{t, t.TempDir()}
	page, err := os.ReadFile("../docs/scripts.md")
	b.must(err)
	files, err := fs.Glob(scripts.Files, "*.lua")
	b.must(err)
	for _, file := range files {
		name := strings.TrimSuffix(file, ".lua")
		source, err := scripts.Files.ReadFile(file)
		b.must(err)
		if !regexp.MustCompile(`^-- .*\?\n--\n--   \$ probescript ` + name + ` .*\n--   `).Match(source) {
			t.Errorf("%s does not open with a question and a run", file)
		}
		if bad[name] == nil || !strings.Contains(string(page), "| `"+name) {
			t.Errorf("%s is missing from this test, or from docs/scripts.md", name)
		}
		b.has(b.run("probescript "+name+" --help").stdout, "usage: probescript "+name+" ...")
		for _, args := range bad[name] {
			cmd := b.command("probescript " + name + " " + args + " -- true")
			if said, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.HasPrefix(string(said), "usage:") {
				t.Errorf("%s %s: %v, %q; want a usage error", name, args, cmd.ProcessState, said)
			}
		}
	}
}

func TestShop(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildShop)
	for script, want := range map[string]string{
		"trace parse_order items":              "... parse_order items=1\n... parse_order items=2\n... parse_order items=3",
		"count 'parse_*'":                      "calls:\n6 parse_item\n3 parse_order",
		"slower ship 0.25s":                    "... ship... ms=300 retval=300 duration=...",
		"slower ship 0.25s wait=ms":            "... ship%return wait=300 retval=300 duration=...",
		"slower ship%return 1h":                "",
		"values parse_order 'o->name'":         "hits:\n2 \"plum\"\n1 \"fig\"",
		"values parse_item%return 'r=$retval'": "hits:\n3 0\n2 10\n1 20",
	} {
		t.Run(script, func(t *testing.T) {
			bench{t, b.dir}.both(script, "./shop", func(b bench, out output) { b.is(out.stdout, want) })
		})
	}
}

func TestValuesShowsTheMostFrequent(t *testing.T) {
	t.Parallel()
	// 0 comes three times, 1 to 19 twice, and 20 to 24 once.
	b := newBench(t, `echo 'void f(int n) {} int main() { f(0); for (int i = 0; i < 45; i++) f(i % 25); }' | gcc -g -o many -xc -`)
	twice := strings.Repeat("2 ...\n", 19)
	b.is(b.run("probescript values f n -- ./many").stdout, "hits:\n3 0\n"+twice+"5 more, of 5 other values; --all shows them")
	b.is(b.run("probescript values --all f n -- ./many").stdout, "hits:\n3 0\n"+twice+strings.Repeat("1 2...\n", 5))
}

func TestTheScriptsThatSumUpRunInTheKernel(t *testing.T) {
	t.Parallel()
	b := newBench(t, `echo 'void f(int n, char *s) {} int main() { f(0, "a"); }' | gcc -g -o one -xc -`)
	const all, tests = "all of the handler runs in the kernel", "the kernel drops the hits"
	for line, want := range map[string]string{"count f": all, "latency f": all, "values f n": all, "values f s": all, "slower f 1s": tests} {
		if said := b.run("probescript --backend bpf --explain " + line + " -- ./one").stderr; !strings.Contains(said, want) {
			t.Errorf("%s says\n%s", line, said)
		}
	}
}

func TestOpensSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	b := newBench(t, `echo 'int open(); int main() { return open("/", 0) < 0; }' | gcc -static -o alone -xc -`)
	out := b.run("probescript opens -- ./alone")
	b.is(out.stdout, "")
	b.has(out.stderr, "nothing was opened through the C library; ...")
}

func TestTraceTakesTheMemberThatHides(t *testing.T) {
	t.Parallel()
	b := newBench(t, "g++ -g -o hidden hidden.cc")
	b.is(b.run("probescript trace sum a b c n=a.id -- ./hidden").stdout, "... sum a={id=2} b={id=2} c={id=2} n=2")
}

func TestLatency(t *testing.T) {
	t.Parallel()
	newBench(t, buildShop).both("latency ship", "./shop", func(b bench, out output) {
		// One of the two calls sleeps for 300 ms, and may be late by any amount.
		b.has(out.stdout, "latency [ship]: count 2, ...")
		if !regexp.MustCompile(`max ([3-9]\d\d ms|[\d.]+ s)\n`).MatchString(out.stdout) {
			b.Errorf("no call took 300 ms:\n%s", out.stdout)
		}
	})
}

func TestStacks(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildShop)
	b.both("stacks parse_item", "./shop", func(b bench, out output) {
		b.has(out.stdout, "hits:\n6\nparse_item at ...shop.c:7\nparse_order at ...shop.c:17\nmain at ...")
	})
	b.has(b.run("probescript --explain stacks fact out.folded -- ./shop").stderr, "probe fact: all of the handler runs in the kernel")
	folded, err := os.ReadFile(filepath.Join(b.dir, "out.folded"))
	b.must(err)
	b.has(string(folded), "...;main;fact 1")
	b.has(string(folded), "...;main;fact;fact 1")
}

// trees returns the output of calltree for each thread, in the order of their first calls.
func trees(text string) (all []string) {
	index := map[string]int{}
	for line := range strings.Lines(text) {
		thread, rest, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
		if _, seen := index[thread]; !seen {
			index[thread], all = len(all), append(all, "\n")
		}
		all[index[thread]] += rest
	}
	return all
}

func TestCalltreeOfMutualTailCalls(t *testing.T) {
	t.Parallel()
	b := newBench(t, "gcc -g -O2 -o parity parity.c")
	const want = `
-> is_even
  -> is_odd
    -> is_even
      -> is_odd
      <- is_odd = 0
    <- is_even = 0
  <- is_odd = 0
<- is_even = 0
`
	for _, spec := range []string{"'is_*'", "'is_*%return'"} {
		if got := trees(b.run("probescript calltree " + spec + " -- ./parity").stdout); len(got) != 1 || got[0] != want {
			t.Errorf("%s: got %s\nwant:%s", spec, got, want)
		}
	}
}

func TestCalltree(t *testing.T) {
	t.Parallel()
	const want = `
-> t_top
  -> t_inline (inlined)
    -> t_leaf
    <- t_leaf = 1
  -> t_leaf
  <- t_leaf = 2
  -> t_tail
    -> t_leaf
    <- t_leaf = 4
  <- t_tail = 4
  -> t_through
    -> t_throw
  -> t_leaf
  <- t_leaf = 5
  -> t_jump
  -> t_leaf
  <- t_leaf = 5
  -> t_big
    -> t_leaf
    <- t_leaf = 7
  <- t_big = 7
<- t_top = 8
and
-> t_leaf
<- t_leaf = 6
`
	for _, level := range []string{"-O0", "-O2"} {
		t.Run(level, func(t *testing.T) {
			newBench(t, "g++ -g "+level+" -o tree tree.cc").both("calltree 't_*'", "./tree", func(b bench, out output) {
				if got := strings.Join(trees(out.stdout), "and"); got != want {
					b.Errorf("got:%swant:%s", got, want)
				}
			})
		})
	}
}

func TestStep(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildShop)
	b.both("step fact", "./shop", func(b bench, out output) {
		b.is(out.stdout, `
			#1 28 int fact(int n)
			#1    | n=2
			#1 29 {
			#1 30     int r = 1;
			#1    | r=1
			#1 31     if (n > 1)
			#1 32         r = n * fact(n - 1);
			#2 28 int fact(int n)
			#2    | n=1
			#2 29 {
			#2 30     int r = 1;
			#2    | r=1
			#2 31     if (n > 1)
			#2 33     return r;
			#2 34 }
			#2    | returns 1
			#1    | r=2
			#1 33     return r;
			#1 34 }
			#1    | returns 2`)
	})
	// The second call of parse_order has the frame of the first, and adds 0 and 10.
	out := b.run("probescript step parse_order -- ./shop").stdout
	b.has(out, "#2 13 int parse_order(...\n#2 | o=0x... items=2")
	b.has(out, "#2 17 total += parse_item(i);\n#2 | total=10\n#2 16 for ...")
}

func TestMovingStacks(t *testing.T) {
	t.Parallel()
	b := newBench(t, "go build -o down down.go")
	const want = "\n-> main.down\n  -> main.down\n    -> main.down\n    <- main.down = 0\n  <- main.down = 1\n<- main.down = 1\n"
	if got := strings.Join(trees(b.run("probescript calltree main.down -- ./down").stdout), "and"); got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
	b.has(b.run("probescript step main.down -- ./down").stdout, "#3 | returns 0\n#2 | returns 1\n#1 | returns 1")
}

func TestThrows(t *testing.T) {
	t.Parallel()
	for _, link := range []string{"-shared-libgcc", "-static-libstdc++", "-static"} {
		t.Run(link, func(t *testing.T) {
			newBench(t, "g++ -g "+link+" -o errors errors.cc").both("throws", "./errors", func(b bench, out output) {
				b.has(out.stdout, "throws:\n3 std::runtime_error\n__cxa_throw ...\ncheck at ...errors.cc:8")
				b.has(out.stdout, "1 shop::Empty<int>\n__cxa_throw ...\ntake at ...errors.cc:9")
				b.has(out.stdout, "1 (anonymous namespace)::Local\n__cxa_throw ...\nhide at ...errors.cc:10")
				b.has(out.stderr, "5 hits, 0 lost, 0 failed reads")
			})
		})
	}
}

func TestOpens(t *testing.T) {
	t.Parallel()
	fixture.Need(t, "unshare")
	check := func(b bench, out output) {
		b.spares(out)
		b.is(out.stdout, `
			... files 3 made
			... files 3 ./made
			... files ENOENT missing\x1b[2J\n
			... files 3 .
			... files 4 fd 3/made
			... files 4 .//made
			... files 4 /dev/null
			... files 3 ././made
			... files 3 by-fopen
			... files 4 /dev/zero
			... files 3 no-cancel
			... files ENOENT absent
			... files 3 /`)
	}
	b := newBench(t, "gcc -g -o files files.c")
	b.both("opens --explain", "./files", check)
	check(b, b.run(withoutDebugFiles+"probescript opens --explain -- ./files"))
}

func TestPycalls(t *testing.T) {
	t.Parallel()
	fixture.Need(t, python)
	b := newBench(t, "true")
	b.both("pycalls", python+" -I -S calls.py", func(b bench, out output) {
		b.has(out.stdout, "calls:\n600 leaf ...calls.py")
	})
	out := b.run("probescript pycalls --each python3.11 -- " + python + " -I -S calls.py").stdout
	b.has(out, "... leaf ...calls.py:5\n... walk ...calls.py:9\n... fail ...calls.py:14\n... <module> ...calls.py:25")
}

func TestTracedTextStaysText(t *testing.T) {
	t.Parallel()
	b := newBench(t, `printf '#include <stdio.h>\nint f(char *s) /* \033[2J */\n{ return !fopen(s, "r"); }\n' > t.c
		printf 'int main(void) { return !f("\\033[2J\\233"); }\n' >> t.c
		gcc -g -o "$(printf 'a\033[2J')" t.c
		printf 'exec(compile("1", "\\033[2J", "exec"))' > t.py`)
	for _, line := range []string{
		"step f -- ./a*", "values f s -- ./a*", "slower f 0ns -- ./a*", "stacks f -- ./a*", "opens -- ./a*",
		"pycalls --each -- " + python + " -I -S t.py",
	} {
		out := b.run("probescript " + line).stdout
		if strings.Contains(out, "\x1b") || !utf8.ValidString(out) || !strings.Contains(out, `\x1b[2J`) {
			t.Errorf("%s gives %q", line, out)
		}
	}
}
