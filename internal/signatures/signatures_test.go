package signatures

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"probescript/internal/fixture"
	"probescript/internal/toolchain"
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

// run judges a generator's programs under each toolchain, optimized and not.
func run(t *testing.T, g generator, toolchains []toolchain.Toolchain) {
	fixture.NeedRoot(t)
	t.Parallel()
	var counts summary
	t.Cleanup(func() { counts.report(t) })
	for _, tc := range toolchains {
		for _, level := range []string{"plain", "opt"} {
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				t.Run(fmt.Sprintf("%v/%s/%d", tc, level, seed), func(t *testing.T) {
					t.Parallel()
					p := g.generate(rand.New(rand.NewPCG(seed, 0)), *functions, tc)
					dir := workDir(t, p.files)
					fixture.Sh(t, dir, tc.Command(t, g.build(tc, level == "opt")))
					recorded := parseRecords(fixture.Sh(t, dir, "./t"))
					fixture.Must(t, os.WriteFile(filepath.Join(dir, "trace.lua"), []byte(script(p, recorded)), 0o644))
					for backend := range strings.SplitSeq(*backends, ",") {
						verdicts := judge(p, recorded, parseRecords(trace(t, dir, backend)))
						counts.add(row{tc.String(), level, backend}, verdicts)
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
