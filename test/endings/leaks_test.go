package endings

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"probescript/test/fixture"
)

var leaksFor = flag.Duration("leaks", 3*time.Second, "how long the program of TestLeaksUnderChurn allocates")

// leaksWithAccount is the shipped script, with a line at its end for each probe that was hit.
func (s *stage) leaksWithAccount() string {
	return s.read("../../scripts/leaks.lua") + `
		on_exit(function() for _, p in ipairs(probes()) do print(p, p:stats().hits, p:stats().lost) end end)`
}

func TestLeaksUnderChurn(t *testing.T) {
	t.Parallel()
	s := newStage(t, build(t, ""))
	tr := s.trace("--backend bpf "+s.serve(), s.leaksWithAccount())
	s.ask("keep", 0)
	before, made := tr.megabytes("VmRSS"), 0
	for done := time.Duration(0); done < *leaksFor; {
		span := min(time.Minute, *leaksFor-done)
		made, done = made+s.number(s.ask("churn", int(span.Seconds()))), done+span
		t.Logf("after %v: %d blocks, %d MB resident, %d MB at the peak", done, made, tr.megabytes("VmRSS"), tr.megabytes("VmHWM"))
	}
	// The buffer, the kernel's ring for stacks, and as much again as the heap had, with libc's debug information.
	if peak, limit := tr.megabytes("VmHWM"), 2*before+64+64+32; peak > limit {
		t.Errorf("the peak is %d MB, from %d MB at the start; want at most %d", peak, before, limit)
	}
	tr.end()
	report := tr.printed()
	t.Logf("\n%s%s", report, tr.said())
	mallocs, frees := s.has(report, `libc:malloc%return .*\t(\d+)\t(\d+)$`), s.has(report, `libc:free .*\t(\d+)\t(\d+)$`)
	s.equal(s.number(mallocs[0]), made+1)
	s.equal(s.number(frees[0]), made)
	s.has(report, `^(perhaps )?77 bytes in 1 block:\n +malloc .*\n +keep `)
	if mallocs[1] == "0" && frees[1] == "0" {
		s.has(report, `^not freed: 77 bytes in 1 block$`)
	} else {
		s.wantDoubt(report)
	}
}

// The kernel has room for 524,288 blocks, and the script sums those of ended processes once there are 500,000.
func TestLeaksPastTheKernelsRoom(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	program := fixture.C(t, "gcc -g -w -fno-builtin", `#include <stdlib.h>
#include <unistd.h>
void *blocks[530000];
int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  void *own = malloc(77);
  if (!fork()) {
    for (int i = 0; i < n; i++) blocks[i] = malloc(10);
    for (int i = 0; i < n; i += 1000) free(blocks[i]);
    _exit(0);
  }
  wait(0);
  free(own);
  malloc(5);
}`)
	for _, made := range []int{505000, 530000} {
		out, err := exec.CommandContext(t.Context(), fixture.Command(t), "--explain", "leaks", "--", program, fmt.Sprint(made)).CombinedOutput()
		left := made - made/1000
		want := fmt.Sprintf("\nnot freed: %d bytes in %d blocks\n", 10*left+5, left+1)
		if err != nil || !strings.Contains(string(out), want) || !strings.Contains(string(out), "from now on the handler runs in Lua") {
			t.Errorf("after %d blocks, want %q from Lua; got %v and\n%s", made, want, err, out)
		}
	}
}

func (s *stage) wantDoubt(report string) {
	s.Helper()
	s.has(report, `^unsure: \d+ events were lost`)
	s.has(report, `^perhaps not freed: `)
	s.equal(regexp.MustCompile(`(?m)^(\d+ bytes? in|not freed).*`).FindString(report), "")
}

func TestLeaksStatesNoFactAfterALoss(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for _, backend := range kernelBackends {
		t.Run(backend, func(t *testing.T) {
			s := newStage(t, program)
			tr, made := s.trace(fmt.Sprint("--no-offload --buffer 64K --backend ", backend, " ", s.serve()), s.leaksWithAccount()), 0
			tr.stopped(func() {
				for made < 5000 {
					made += s.number(s.ask("churn", 1))
				}
			})
			tr.signal(unix.SIGINT)
			s.equal(tr.finish(), 0)
			s.wantDoubt(tr.printed())
			for _, name := range []string{"malloc%return", "free"} {
				s.equal(strings.Contains(tr.said(), fmt.Sprintf("libc:%s: %d hits = ", name, made)), true)
			}
		})
	}
}
