package offload_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of random handlers")
	seeds     = flag.Uint64("seeds", 20, "how many to try")
)

func TestMain(m *testing.M) { fixture.Main(m) }

// trace runs probescript with the bpf back end in dir.
func trace(t *testing.T, dir, stdin string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out, errs strings.Builder
	cmd := exec.CommandContext(ctx, fixture.Command(t), append([]string{"--backend", "bpf"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, strings.NewReader(stdin), &out, &errs
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%v\n%s", err, &errs)
	}
	return out.String(), errs.String()
}

func edges(t *testing.T) (dir string) {
	fixture.NeedRoot(t)
	source, err := os.ReadFile("testdata/edges.c")
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(fixture.C(t, "gcc -g", string(source)))
}

// explained matches the lines that differ by design: those of --explain, and the account of failed reads.
var explained = regexp.MustCompile(`(?m)^(probe t:f|  |other processes|.* hits?, \d+ lost).*\n`)

// Lua is the oracle. In the REPL an error detaches one probe, so those of a script do not end each other.
func TestRandomHandlersGiveLuasResults(t *testing.T) {
	dir := edges(t)
	whole, filters, failures := 0, 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		script := randomScript(seed)
		if err := os.WriteFile(filepath.Join(dir, "s.lua"), []byte(script), 0o644); err != nil {
			t.Fatal(err)
		}
		args := []string{"--json", "--explain", "-i", "s.lua", "--", "./t", fmt.Sprint(seed)}
		got, said := trace(t, dir, "run()\n", args...)
		want, wantSaid := trace(t, dir, "run()\n", slices.Insert(args, 0, "--no-offload")...)
		if strings.Contains(wantSaid, "kernel") || strings.Contains(said, "after all") {
			t.Fatalf("seed %d: with --no-offload\n%s\nand without\n%s", seed, wantSaid, said)
		}
		whole += strings.Count(said, "all of the handler runs in the kernel")
		filters += strings.Count(said, "the kernel drops")
		failures += strings.Count(said, "is detached")
		got, want = got+explained.ReplaceAllString(said, ""), want+explained.ReplaceAllString(wantSaid, "")
		requireSame(t, seed, script, got, want)
	}
	total := int(*seeds) * handlersPerScript
	t.Logf("of %d handlers, %d ran in the kernel, %d were filtered there, and %d raised an error", total, whole, filters, failures)
	if whole < total/2 || filters == 0 || failures == 0 || failures > total/2 {
		t.Error("that is too one-sided to show anything")
	}
}

// requireSame shows where the results of a script's steps first differ from those of Lua.
func requireSame(t *testing.T, seed uint64, script, got, want string) {
	t.Helper()
	if got != want {
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		line, near := strings.LastIndexByte(got[:same], '\n')+1, max(0, same-150)
		t.Fatalf("seed %d: in %.50s... Lua gives\n%.300s\nand the steps\n%.300s\nfor\n%s",
			seed, want[line:], want[near:], got[near:], strings.ReplaceAll(script, captures, "captures"))
	}
}
