package tracefs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
)

func TestBehaviour(t *testing.T) {
	fixture.NeedRoot(t)
	backendtest.Run(t, Open, backendtest.Abilities{Everyone: true, WidePointersOnly: true, Refuses: backendtest.Loops})
}

// route is a way to keep probes to the traced processes.
type route struct {
	name  string
	limit func(*confinement)
	// spares says that other processes get no breakpoints.
	spares bool
}

var allRoutes = []route{
	{"apart", func(*confinement) {}, true},
	{"pooled", func(c *confinement) { c.copies = 0 }, true},
	{"held", func(c *confinement) { c.complete = false }, false},
	{"everywhere", func(c *confinement) { c.descriptors = 0 }, false},
}

func (r route) open(t *testing.T, followed ...*child) *trace {
	t.Helper()
	tr := open(t, false, followed...)
	if r.limit(&tr.Backend.(*tracer).confinement); r.spares && !tr.Backend.(*tracer).Confines() {
		fixture.Lacks(t, "needs Linux 6.12")
	}
	return tr
}

// routes runs a test on each route, with a point at the function tick.
func routes(t *testing.T, program string, test func(t *testing.T, r route, tick plan.Point)) {
	for _, r := range allRoutes {
		t.Run(r.name, func(t *testing.T) { test(t, r, with(symbol(t, program, "tick"), words(arg1)...)) })
	}
}

func TestForkStormAfterTheMainThreadHasLeft(t *testing.T) {
	program := compile(t, "gcc", `
		PROBED void tick(long n) {}
		static void *once(void *n) { tick((long)n); return 0; }
		static void *storm(void *main) {
			int failed = 0;
			pthread_join((pthread_t)main, 0);
			for (long i = 1; i <= 200; i++) {
				pid_t child = fork();
				if (child == 0) {
					pthread_t t;
					tick(i);
					pthread_create(&t, 0, once, (void *)1000);
					_exit(pthread_join(t, 0));
				}
				failed += child < 0;
				tick(0);
			}
			while (wait(0) > 0) {}
			printf("%d forks failed", failed);
			return 0;
		}
		int main(void) { pthread_t t; step(); pthread_create(&t, 0, storm, (void *)pthread_self()); pthread_exit(0); }`)
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		c, outsider := start(t, program), start(t, program)
		tr := r.open(t)
		tr.attach(tick, with(symbol(t, program, "main")))
		must(t, tr.Follow(c.Process.Pid))
		must(t, tr.Follow(c.Process.Pid))
		outsider.release()
		said := c.finish()
		outsider.finish()
		hits, sum := tr.Hits(), uint64(0)
		for _, h := range hits {
			sum += word(h.Data)
		}
		equal(t, []string{fmt.Sprint(len(hits), sum), said}, "600 220100", "0 forks failed")
	})
}

func TestHitsComeInCausalOrderAcrossProcessesAndAnExec(t *testing.T) {
	program := compile(t, "gcc", `
		PROBED void tick(long n) {}
		int main(int argc, char **argv) {
			if (argc == 1) return step(), execl(argv[0], argv[0], "again", NULL);
			volatile long *turn = mmap(0, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
			for (long n = !fork(); n < 1000; n += 2) {
				while (*turn != n) usleep(1);
				tick(n);
				++*turn;
			}
			wait(0);
		}`)
	var want []string
	for n := range 1000 {
		want = append(want, fmt.Sprint(n))
	}
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		c := start(t, program)
		tr := r.open(t, c)
		tr.attach(tick)
		c.finish()
		equal(t, tr.lines(), want...)
	})
}

// watcher prints, after each step, whether its two functions have breakpoints, and its semaphore.
const watcher = `
	__attribute__((section(".probes"))) volatile unsigned short semaphore;
	PROBED void tick(long n) {}
	PROBED void tock(long n) {}
	static int set(void *f) { return *(volatile unsigned char *)f == 0xcc; }
	int main(void) {
		while (step()) { tick(1); tock(2); printf("%d %d %d", set(tick), set(tock), semaphore); fflush(stdout); }
	}`

func TestOutsidersAreSparedOrTold(t *testing.T) {
	program := compile(t, "gcc", watcher)
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		c, outsider := start(t, program), start(t, program)
		tr := r.open(t, c)
		tr.attach(tick, with(symbol(t, program, "tock"), words(arg1)...))
		equal(t, []string{c.step()}, "1 1 0")
		if seen, told := outsider.step(), len(tr.Explained()) > 0; (seen == "0 0 0") != r.spares || told == r.spares {
			t.Errorf("the outsider sees %s; explained: %q", seen, tr.Explained())
		}
		equal(t, tr.lines(), "1", "2")
	})
}

func TestAPointThatMustBeConfinedIsOrIsRefused(t *testing.T) {
	program := compile(t, "gcc", watcher)
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		c, outsider := start(t, program), start(t, program)
		tick.AtReturn = true
		if err := r.open(t, c).Attach([]backend.Point{{Point: tick, MustConfine: true}}); (err == nil) != r.spares {
			t.Errorf("the error is %v", err)
		}
		equal(t, []string{outsider.step()}, "0 0 0")
	})
}

func TestProcessesThatHaveExitedGiveBackTheirDescriptors(t *testing.T) {
	program := compile(t, "gcc", watcher)
	tr := allRoutes[0].open(t, start(t, program))
	tr.attach(with(symbol(t, program, "tick"), words(arg1)...))
	b := tr.Backend.(*tracer)
	b.confinement.descriptors = 2 * len(b.stream.CPUs())
	for range 3 {
		c := start(t, program)
		must(t, tr.Follow(c.Process.Pid))
		c.step()
		c.finish()
	}
	equal(t, append(tr.lines(), tr.Explained()...), "1", "1", "1")
}

func TestAThreadThatHasTwoSamplersIsHeardOnce(t *testing.T) {
	program := compile(t, "gcc", watcher)
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		c := start(t, program)
		tr := r.open(t, c)
		tr.attach(tick, with(symbol(t, program, "tock"), words(arg1)...))
		b := tr.Backend.(*tracer)
		must(t, b.extend(b.batches[0], b.tracedPIDs)) // as for a thread that began while its parent's were being opened
		c.step()
		c.step()
		equal(t, tr.lines(), "1", "2", "1", "2")
	})
}

// While the records wait, the program fills a ring: with its new names, before it forks; or else with hits.
func TestLossesAreCountedOrBounded(t *testing.T) {
	program := compile(t, "gcc", `
		#include <sys/prctl.h>
		PROBED void tick(long n) {}
		int main(int argc, char **argv) {
			cpu_set_t one = {0};
			CPU_SET(sched_getcpu(), &one);
			sched_setaffinity(0, sizeof one, &one);
			step();
			for (int i = 0; i < 100000; i++) *argv[1] == 'h' ? tick(i) : prctl(PR_SET_NAME, "flood");
			for (int i = 0; i < 10; i++, wait(0)) if (!fork()) tick(i), _exit(0);
		}`)
	wants := map[string]string{
		"forks/apart": "10 ", "forks/pooled": "10 ", "forks/held": "10 ", "forks/everywhere": `\d+ about`,
		"hits/apart": "100010 ", "hits/pooled": `\d+ at_least`, "hits/held": "100010 ", "hits/everywhere": `\d+ (about|at_least)`,
	}
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		for _, flood := range []string{"forks", "hits"} {
			c := start(t, program, flood)
			tr := r.open(t, c)
			b := tr.Backend.(*tracer)
			var worst bound.Bound
			b.stream.Between(func() { b.config.Inexact = func(_ backend.PointID, how bound.Bound) { worst = worst.Join(how) } })
			tr.attach(tick, with(symbol(t, program, "main")))
			b.stream.Between(func() { c.finish() })
			total := uint64(len(tr.Hits())) + tr.Lost(0)
			if got, want := fmt.Sprint(total, " ", worst.Kind), wants[flood+"/"+r.name]; !regexp.MustCompile("^" + want + "$").MatchString(got) {
				t.Errorf("after a flood of %s: got %q, want %q", flood, got, want)
			}
		}
	})
}

func TestEveryoneIsTracedWithoutFollow(t *testing.T) {
	program := compile(t, "gcc", watcher)
	before := start(t, program)
	tr := open(t, true)
	tr.attach(with(symbol(t, program, "tick"), words(arg1)...))
	before.step()
	start(t, program).step()
	equal(t, tr.lines(), "1", "1")
}

func TestDetachTakesOutBreakpointAndSemaphore(t *testing.T) {
	program := compile(t, "gcc -Wl,-z,norelro", watcher)
	tick, tock := with(symbol(t, program, "tick"), words(arg1)...), with(symbol(t, program, "tock"), words(arg1)...)
	tick.UserCode().Semaphore.Offset = symbol(t, program, "semaphore").Source.(*plan.UserCode).Offset
	tock.UserCode().Semaphore = plan.Semaphore{Offset: tick.UserCode().Semaphore.Offset, Ambiguous: true}
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(tick, tock)
	seen := []string{c.step()}
	must(t, tr.Detach([]backend.PointID{0}))
	seen = append(seen, c.step())
	must(t, tr.Close())
	equal(t, append(seen, c.step()), "1 1 1", "0 1 0", "0 0 0")
	equal(t, tr.lines(), "1", "2", "2")
}

func TestPointsThatStayMissNothingWhileOthersAreDetached(t *testing.T) {
	program := compile(t, "gcc", `
		#include <poll.h>
		PROBED void tick(long n) {}
		PROBED void a(void) {} PROBED void b(void) {} PROBED void c(void) {}
		int main(void) {
			long n = 0;
			step();
			for (struct pollfd in = {0, POLLIN}; !poll(&in, 1, 0); usleep(10)) tick(n++);
			printf("%ld", n);
		}`)
	routes(t, program, func(t *testing.T, r route, tick plan.Point) {
		points := []plan.Point{tick}
		for _, name := range []string{"a", "b", "c"} {
			points = append(points, with(symbol(t, program, name)))
		}
		c := start(t, program)
		tr := r.open(t, c)
		tr.attach(points...)
		c.release()
		for id := range backend.PointID(3) {
			must(t, tr.Detach([]backend.PointID{1 + id}))
		}
		calls, lines := c.finish(), tr.lines()
		for n, line := range lines {
			if line != fmt.Sprint(n) {
				t.Fatalf("hit %d is of call %s", n, line)
			}
		}
		equal(t, []string{fmt.Sprint(len(lines))}, calls)
	})
}

func TestAttachPlacesAllOrNone(t *testing.T) {
	program := compile(t, "gcc", watcher)
	tick := with(symbol(t, program, "tick"))
	folder := with(symbol(t, program, "tick"))
	folder.UserCode().File.Path = filepath.Dir(program)
	c := start(t, program)
	tr := open(t, false, c)
	if err := tr.try(tick, folder); err == nil || !strings.Contains(err.Error(), folder.UserCode().File.Path) {
		t.Errorf("a probe on a folder: %v", err)
	}
	equal(t, []string{c.step()}, "0 0 0")
	equal(t, tr.lines())
}

func TestUnlikeProbesShareAnEvent(t *testing.T) {
	program := compile(t, "gcc", watcher)
	probes, err := gather([]backend.Point{
		{Point: with(symbol(t, program, "tick"), cString(arg1, 8))},
		{Point: with(symbol(t, program, "tock"), words(load(arg2, 0, 2), arg1)...)},
		{Point: with(symbol(t, program, "main"))},
	}, nil)
	must(t, err)
	if all := batches(probes); len(all) != 1 || !slices.Equal(all[0].probes, probes) {
		t.Errorf("%d batches", len(all))
	}
}
