package crosscheck

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"probescript/test/fixture"
)

var (
	firstSeed = flag.Uint64("seed", 106, "the seed of the first program")
	programs  = flag.Uint64("programs", 1, "how many programs to generate")
	only      = flag.String("builds", "", "a regular expression that selects builds, such as gcc-O2-dwarf5-i386")
	keep      = flag.String("keep", "", "a folder in which to leave the programs, their events and their mismatches")
)

func TestMain(m *testing.M) { fixture.Main(m) }

func buildCommand(t *testing.T) string {
	fixture.NeedRoot(t)
	return fixture.Command(t)
}

func TestGeneratedPrograms(t *testing.T) {
	fixture.Need(t, "gcc", "clang", "i686-linux-gnu-gcc", "gdb")
	command, root := buildCommand(t), cmp.Or(*keep, t.TempDir())
	all := results{}
	var lock sync.Mutex
	for seed := *firstSeed; seed < *firstSeed+*programs; seed++ {
		s, err := prepare(generate(seed), filepath.Join(root, fmt.Sprint(seed)))
		if err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, b := range builds() {
				if regexp.MustCompile(*only).MatchString(b.String()) {
					t.Run(b.String(), func(t *testing.T) {
						t.Parallel()
						outcome := checkBuild(t, s, command, b)
						lock.Lock()
						defer lock.Unlock()
						all.add(b, outcome)
					})
				}
			}
		})
	}
	t.Log("\n", all)
	// In one program, a few lines of a loop can put gdb ahead at one level, so there only the sum is compared.
	if *programs == 1 {
		var sum tally
		for _, outcome := range all {
			sum.add(*outcome)
		}
		all = results{"all builds": &sum}
	}
	for name, outcome := range all {
		if outcome.right < outcome.gdbRight || outcome.gdbRight == 0 {
			t.Errorf("%s: %d values are right, and %d of gdb's", name, outcome.right, outcome.gdbRight)
		}
	}
}

func checkBuild(t *testing.T, s *subject, command string, b build) tally {
	outcome, err := s.check(command, b)
	if err != nil {
		t.Fatal(err)
	}
	var list strings.Builder
	for _, m := range outcome.mismatches {
		fmt.Fprintf(&list, "%s; warned %v; %s\n", m.kind, m.warned, m.detail)
		if m.kind.isOurs() {
			t.Errorf("%s: %s", m.kind, m.detail)
		}
	}
	if err := os.WriteFile(filepath.Join(s.dir, b.String()+".mismatches"), []byte(list.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	return outcome
}
