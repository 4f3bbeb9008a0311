package signatures

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to run")
	functions = flag.Int("functions", 40, "how many functions a program has")
	backends  = flag.String("backends", "bpf,ptrace", "the back ends, with commas between them")
	listNil   = flag.Bool("nil", false, "log each value that is nil")
	keep      = flag.String("keep", "", "a `folder` in which to leave the programs and their scripts")
)

func TestMain(m *testing.M) { fixture.Main(m) }

// TestSignatures has a subtest for each language, and logs the total of them all.
func TestSignatures(t *testing.T) {
	fixture.NeedRoot(t)
	var all summary
	t.Cleanup(func() { all.report(t) })
	both := toolchain.Of(toolchain.GCC, toolchain.Clang)
	for _, l := range []language{
		{"C", cFamily{}, both},
		{"CPlusPlus", cFamily{cxx: true}, both},
		{"Rust", rustGenerator{}, toolchain.Of(toolchain.Rust)},
		{"Go", goGenerator{}, toolchain.Of(toolchain.Go)},
	} {
		t.Run(l.name, func(t *testing.T) { l.run(t, &all) })
	}
}

type language struct {
	name string
	generator
	toolchains []toolchain.Toolchain
}

// generator writes programs in one language.
type generator interface {
	// generate returns a program of n functions that the toolchain can build.
	generate(r *rand.Rand, n int, tc toolchain.Toolchain) program
	// build returns a simple command that makes ./t of a program's files.
	build(tc toolchain.Toolchain, optimized bool) string
}

type program struct {
	files     map[string]string
	functions []function
}

type function struct {
	// name begins its records, and spec is how a probe names it.
	name, spec string
	// declaration is shown beside a value that is not right.
	declaration string
	// vector has the parameters, and retval, that may lie in a vector register.
	vector map[string]bool
}

// run judges a language's programs under each toolchain, optimized and not.
func (l language) run(t *testing.T, counts *summary) {
	t.Parallel()
	for _, tc := range l.toolchains {
		for _, level := range []string{"plain", "opt"} {
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				t.Run(fmt.Sprintf("%v/%s/%d", tc, level, seed), func(t *testing.T) {
					t.Parallel()
					p, dir, recorded := prepare(t, l, tc, seed, level == "opt")
					fixture.Must(t, os.WriteFile(filepath.Join(dir, "trace.lua"), []byte(script(p, recorded)), 0o644))
					for backend := range strings.SplitSeq(*backends, ",") {
						verdicts := judge(p, recorded, parseRecords(trace(t, dir, backend)))
						counts.add(row{l.name, tc.String(), level, backend}, verdicts)
						for _, v := range verdicts {
							if v.outcome == wrong {
								t.Errorf("%s: %s", backend, v.detail)
							} else if v.outcome == unread && *listNil {
								t.Logf("%s: %s", backend, v.detail)
							}
						}
					}
				})
			}
		}
	}
}

// compilerFault matches what is printed as a compiler crashes, or as the program does with no tracer near it, or
// records other garbage at each run.
var compilerFault = regexp.MustCompile(`clang frontend command failed|internal compiler error|Segmentation fault|first second differ`)

// prepare builds and runs a seed's program, and returns its folder and its records. A program that the compiler gets
// wrong has no truth to compare with, so the seed's next program takes its place.
func prepare(t *testing.T, g generator, tc toolchain.Toolchain, seed uint64, optimized bool) (program, string, map[string][]record) {
	const attempts = 6
	for attempt := uint64(0); ; attempt++ {
		p := g.generate(rand.New(rand.NewPCG(seed, attempt)), *functions, tc)
		dir := workDir(t, p.files)
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", tc.Command(t, g.build(tc, optimized))+" >&2\n./t >first\n./t >second\ncmp first second >&2\ncat first")
		cmd.Dir, cmd.Stderr = dir, &stderr
		out, err := cmd.Output()
		if err == nil {
			return p, dir, parseRecords(string(out))
		}
		fault := compilerFault.FindString(stderr.String())
		if fault == "" || attempt+1 == attempts {
			t.Fatalf("%v\n%s", err, stderr.String())
		}
		t.Logf("program %d of this seed is replaced: %s\n%.500s", attempt, fault, stderr.String())
	}
}

func workDir(t *testing.T, files map[string]string) string {
	dir := fixture.Dir(t, files)
	if *keep == "" {
		return dir
	}
	kept := filepath.Join(*keep, t.Name())
	fixture.Must(t, os.RemoveAll(kept))
	fixture.Must(t, os.CopyFS(kept, os.DirFS(dir)))
	return kept
}

// trace runs trace.lua on the program in dir, and returns what the script printed.
func trace(t *testing.T, dir, backend string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute) // so that a hang fails its own test
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, fixture.Command(t), "--backend", backend, "-o", backend+".txt", "trace.lua", "--", "./t")
	cmd.Dir, cmd.Stderr = dir, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s", backend, err, stderr.String())
	}
	out, err := os.ReadFile(filepath.Join(dir, backend+".txt"))
	fixture.Must(t, err)
	return string(out)
}
