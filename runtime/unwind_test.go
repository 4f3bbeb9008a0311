package runtime

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	// specs has those of the place, between spaces.
	dir, specs string
	// command runs the program, which has its seed in $seed and makes one hit at a time.
	command string
	// Once it has its tables, the kernel is to unwind so many of a run's stacks to their outermost frames, and so many more to
	// where a copy is cut.
	whole, cut int
}

// sites returns those of the probe. If copied is set, they lack the rule with which the kernel would begin.
func (u unwindingTrial) sites(t *testing.T, files *resolver.Resolver, copied bool) (sites []resolver.Site) {
	for spec := range strings.FieldsSeq(u.specs) {
		found, err := files.Resolve(resolver.Query{Spec: spec, Exprs: onlyStack})
		if err != nil && strings.Contains(err.Error(), "no probe can be put") {
			continue // some of a function's instructions take none
		}
		check(t, err)
		sites = append(sites, found.Sites...)
	}
	forget := func(p *plan.Plan) {
		for i := range p.Captures {
			if copied {
				p.Captures[i].Innermost = plan.FrameRule{}
			}
		}
	}
	for i := range sites {
		for _, pt := range private.Of(&sites[i]).Points {
			if forget(pt.Plan); pt.UserCode().Cheaper != nil {
				forget(pt.UserCode().Cheaper.Plan)
			}
		}
	}
	return sites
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
	surplus, tallied := map[value.StackID]int{}, 0
	merge := func(hits *plan.Tallied) {
		surplus[*hits.Stack.Stack] += int(hits.Count)
		tallied += int(hits.Count)
	}
	trace.offloader.compile = func(points []*placing) {
		for _, p := range points {
			if p.Probe == keyed {
				key, _ := p.Point.Fields[0].Shape.(*plan.Backtrace).Key(p.Point.Plan)
				p.Handler = &plan.Tally{Key: []plan.Expr{key}, Merge: merge}
			}
		}
	}

	deadline, outcome := time.Now().Add(3*patience), ""
	for seed, good := *unwindSeed, 0; good < 3; seed++ {
		if time.Now().After(deadline) {
			t.Fatalf("%s; want %d whole and %d more", outcome, u.whole, u.cut)
		}
		tallied = 0
		events := map[*Probe][]*Event{}
		for _, e := range runToTheEnd(t, trace, "sh", "-c", fmt.Sprintf(`cd "$0"; seed=%d; %s`, seed, u.command), u.dir) {
			events[e.Probe()] = append(events[e.Probe()], e)
		}
		for _, e := range events[keyed] {
			surplus[*e.Compact(0).Stack]++
		}
		for _, e := range events[copied] {
			surplus[*e.Compact(0).Stack]--
		}
		unwound, whole := compareStacks(t, seed, events[inKernel], events[copied])
		if maps.DeleteFunc(surplus, func(_ value.StackID, n int) bool { return n == 0 }); len(surplus) > 0 {
			t.Fatalf("with seed %d, the counts of %d stacks differ from those of the copies", seed, len(surplus))
		}
		outcome = fmt.Sprintf("with seed %d, the kernel counted %d of %d stacks, and unwound %d, of which %d are whole",
			seed, tallied, len(events[copied]), unwound, whole)
		if whole >= u.whole && min(unwound, tallied) >= u.whole+u.cut {
			t.Log(outcome)
			good++
		}
	}
}

func runToTheEnd(t *testing.T, trace *Trace, argv ...string) []*Event {
	_, err := trace.Start(Command{Argv: argv})
	check(t, err)
	return eventsToTheEnd(t, trace)
}

func eventsToTheEnd(t *testing.T, trace *Trace) (events []*Event) {
	for timeout := time.After(3 * patience); !trace.Ended(); events = slices.AppendSeq(events, trace.Events()) {
		select {
		case <-trace.Ready():
		case <-timeout:
			t.Fatalf("still waiting after %d events", len(events))
		}
	}
	return events
}

// compareStacks wants the same stacks in both. It counts those of ours that the kernel unwound, and those of them that are whole.
func compareStacks(t *testing.T, seed int, ours, copies []*Event) (unwound, whole int) {
	if len(ours) == 0 || len(ours) != len(copies) {
		t.Fatalf("with seed %d there are %d stacks, and %d copies", seed, len(ours), len(copies))
	}
	for i, e := range ours {
		if isUnwound(copies[i]) {
			t.Fatal("the kernel unwound a stack that was to be copied")
		}
		got, want := e.Compact(0), copies[i].Compact(0)
		if *got.Stack != *want.Stack {
			t.Fatalf("with seed %d, stack %d is\n%s\nand from a copy\n%s", seed, i, render.Text(nil, got), render.Text(nil, want))
		}
		if isUnwound(e) {
			unwound++
		}
		if isUnwound(e) && got.Why.Code == "" {
			whole++
		}
	}
	return unwound, whole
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
	t.Run("c++", unwindingTrial{dir, dir + "/cxx:leaf", "./cxx $seed", 180, 0}.run)
	t.Run("go", unwindingTrial{dir, dir + "/go:main.leaf", "./go $seed 200", 180, 0}.run)
	t.Run("python", func(t *testing.T) {
		libc, _ := filepath.Glob("/lib/*-linux-gnu/libc.so.6")
		libc = slices.DeleteFunc(libc, func(path string) bool { return filepath.Base(filepath.Dir(path)) == "i386-linux-gnu" })
		fixture.Need(t, "/usr/bin/python3.11")
		unwindingTrial{dir, libc[0] + ":getppid", "/usr/bin/python3.11 -S seeded.py $seed", 180, 0}.run(t)
	})
	// The ways after huge must be copied, and any may be while another thread changes the mappings.
	const ways = `./narrow padded exec ./wide padded children reload moved debug_frame pages huge no_tables generated signal`
	t.Run("odd", unwindingTrial{dir, dir + "/leaf.so:leaf", ways, 265, 1}.run)
	t.Run("remapping", unwindingTrial{dir, dir + "/leaf.so:leaf", "./wide remap pages reload", 0, 0}.run)
	// The kernel begins with the rule of the probed instruction, which may lie in a prologue or an epilogue.
	t.Run("instructions", func(t *testing.T) {
		specs, err := os.ReadFile(dir + "/instructions")
		check(t, err)
		unwindingTrial{dir, strings.ReplaceAll(string(specs), "./", dir+"/"), "./wide allocating; ./go $seed 2", 40, 0}.run(t)
	})
	t.Run("running", func(t *testing.T) { unwindsFromTheFirstHit(t, dir) })
}

// A process that was running cannot be made to wait for its tables, so they are there before its first hit.
func unwindsFromTheFirstHit(t *testing.T, dir string) {
	s := newStage(t, "sh")
	s.backend = "bpf"
	pid := s.outsider("-c", `cd "$0"; exec ./wide await padded`, dir).Process.Pid
	s.hear()
	files := resolver.New(resolver.Config{})
	s.open(Config{PIDs: []int{pid}, Resolver: files})
	s.attach(unwindingTrial{specs: dir + "/leaf.so:leaf"}.sites(t, files, false)...)
	check(t, s.trace.Live())
	s.cue(1)
	if events := eventsToTheEnd(t, s.trace); len(events) != 1 || !isUnwound(events[0]) {
		t.Errorf("there are %d events, want one whose stack the kernel unwound", len(events))
	}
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
	t.Run("ways", unwindingTrial{dir, dir + "/t:leaf", "cat $((seed % 2)).so >plugin.so; for way in " + ways + "; do ./t $way; done", 5, 2}.run)
	t.Run("too many frames", unwindingTrial{dir, dir + "/deep:leaf", "./deep", 0, 1}.run)
	t.Run("a probe that has moved", unwindingTrial{dir, dir + "/t:locked:2", "./t locked", 1, 0}.run)
}
