package runtime

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/resolver"
	"probescript/test/fixture"
)

var (
	unwindSeed  = flag.Int("unwind.seed", 1, "the first seed of the programs whose stacks the kernel unwinds")
	unwindBuilt = flag.String("unwind.built", "", "a `folder` in which testdata/unwind/build.sh has run, for a machine without compilers")
)

// unwindingTrial runs a program again and again, with three probes at one place. The stacks of the second are always copied,
// and the third counts by stack in the kernel.
type unwindingTrial struct {
	dir, spec string
	// command runs the program, which has its seed in $seed.
	command string
	// hits is how many each run makes, and unwound how many of those the kernel is to unwind once it has its tables.
	hits, unwound int
}

// sites returns those of the probe. If copied is set, they lack the rule with which the kernel would begin.
func (u unwindingTrial) sites(t *testing.T, files *resolver.Resolver, copied bool) []resolver.Site {
	found, err := files.Resolve(resolver.Query{Spec: u.spec, Exprs: onlyStack})
	check(t, err)
	forget := func(p *plan.Plan) {
		for i := range p.Captures {
			if copied {
				p.Captures[i].Innermost = plan.FrameRule{}
			}
		}
	}
	for i := range found.Sites {
		for _, pt := range private.Of(&found.Sites[i]).Points {
			if forget(pt.Plan); pt.UserCode().Cheaper != nil {
				forget(pt.UserCode().Cheaper.Plan)
			}
		}
	}
	return found.Sites
}

// run wants the probes to have the same stack at each hit, until the kernel has done its share of three runs.
func (u unwindingTrial) run(t *testing.T) {
	files := resolver.New(resolver.Config{})
	trace, err := New(Config{Backend: "bpf", Resolver: files, Explain: func(text string) { t.Log(text) }})
	check(t, err)
	defer func() { check(t, trace.Close()) }()
	inKernel, err := trace.Attach("unwound", u.sites(t, files, false))
	check(t, err)
	copied, err := trace.Attach("copied", u.sites(t, files, true))
	check(t, err)
	keyed, err := trace.Attach("keyed", u.sites(t, files, false))
	check(t, err)
	// surplus has the counts of the third probe less those of the second.
	surplus, counted, tallied := map[value.StackID]int{}, 0, 0
	merge := func(hits *plan.Tallied) {
		surplus[*hits.Stack.Stack] += int(hits.Count)
		counted, tallied = counted+int(hits.Count), tallied+int(hits.Count)
	}
	trace.offloader.compile = func(points []*placing) {
		for _, p := range points {
			if p.Probe == keyed {
				key, _ := p.Point.Fields[0].Shape.(*plan.Backtrace).Key(p.Point.Plan)
				p.Handler = &plan.Tally{Key: []plan.Expr{key}, Merge: merge}
			}
		}
	}
	stdin, seeds, err := os.Pipe()
	check(t, err)
	defer stdin.Close()
	defer seeds.Close()
	_, err = trace.Start(Command{Argv: []string{"sh", "-c", `cd "$0"; while read seed; do ` + u.command + "; done", u.dir}, Stdin: stdin})
	check(t, err)

	timeout, unwound := time.After(2*patience), 0
	for seed, good := *unwindSeed, 0; good < 3; seed++ {
		fmt.Fprintln(seeds, seed)
		var ours, copies []*Event
		for counted, tallied = 0, 0; len(ours)+len(copies)+counted < 3*u.hits; {
			select {
			case <-trace.Ready():
			case <-timeout:
				t.Fatalf("seed %d has %d events; of the stacks before, the kernel unwound %d, want %d", seed, len(ours), unwound, u.unwound)
			}
			for e := range trace.Events() {
				switch e.Probe() {
				case inKernel:
					ours = append(ours, e)
				case copied:
					copies = append(copies, e)
					surplus[*e.Compact(0).Stack]--
				default:
					surplus[*e.Compact(0).Stack]++
					counted++
				}
			}
		}
		unwound = 0
		for i, e := range ours { // the programs make one hit at a time
			if isUnwound(copies[i]) {
				t.Fatal("the kernel unwound a stack that was to be copied")
			}
			if got, want := e.Compact(0), copies[i].Compact(0); *got.Stack != *want.Stack {
				t.Fatalf("with seed %d, stack %d is\n%s\nand from a copy\n%s", seed, i, render.Text(nil, got), render.Text(nil, want))
			}
			if isUnwound(e) {
				unwound++
			}
		}
		if maps.DeleteFunc(surplus, func(_ value.StackID, n int) bool { return n == 0 }); len(surplus) > 0 {
			t.Fatalf("with seed %d, the counts of %d stacks differ from those of the copies", seed, len(surplus))
		}
		if unwound = min(unwound, tallied); unwound >= u.unwound {
			good++
		}
	}
}

func isUnwound(e *Event) bool {
	i := slices.IndexFunc(e.point.Plan.Captures, func(c plan.Capture) bool { return c.Kind == plan.Stack })
	return e.record().Fault(i) == plan.Unwound
}

func TestTheKernelUnwindsAsFromACopy(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	dir := *unwindBuilt
	if dir == "" {
		dir = t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS("testdata/unwind")))
		fixture.Sh(t, dir, "sh build.sh")
	}
	t.Run("c++", unwindingTrial{dir, dir + "/cxx:leaf", "./cxx $seed", 200, 180}.run)
	t.Run("go", unwindingTrial{dir, dir + "/go:main.leaf", "./go $seed", 200, 180}.run)
	t.Run("python", func(t *testing.T) {
		libc, _ := filepath.Glob("/lib/*-linux-gnu/libc.so.6")
		libc = slices.DeleteFunc(libc, func(path string) bool { return filepath.Base(filepath.Dir(path)) == "i386-linux-gnu" })
		fixture.Need(t, "/usr/bin/python3.11")
		unwindingTrial{dir, libc[0] + ":getppid", "/usr/bin/python3.11 -S seeded.py $seed", 200, 180}.run(t)
	})
}

// The stacks that are too long for a copy end where that would. Those with a signal frame or a realigned one, a fiber's, and
// the one through a library that is overwritten for each run may be copied.
func TestTheKernelUnwindsOddStacksAsFromACopy(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/stack")))
	fixture.Sh(t, dir, `gcc -g -O2 -pthread -o t t.c; gcc -O2 -shared -fPIC -o 0.so plugin.c
		sed 's/leaf(0);/leaf(0); asm("" ::: "rbx", "r12");/' plugin.c >wider.c; gcc -O2 -shared -fPIC -o 1.so wider.c
		echo 'int n; void leaf(void) {} void deep(void) { ++n < 1500 ? deep() : leaf(); } int main(void) { deep(); }' >deep.c; gcc -g -o deep deep.c`)
	const ways = "last wide deep qsort thread children chain plugin crash raise vdso alternate fiber"
	t.Run("ways", unwindingTrial{dir, dir + "/t:leaf", "cat $((seed % 2)).so >plugin.so; for way in " + ways + "; do ./t $way; done", 14, 7}.run)
	t.Run("too many frames", unwindingTrial{dir, dir + "/deep:leaf", "./deep", 1, 1}.run)
	t.Run("a probe that has moved", unwindingTrial{dir, dir + "/t:locked:2", "./t locked", 1, 1}.run)
}
