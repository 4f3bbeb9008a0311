package cases

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// patience bounds one run of a program, so that a hang fails its own case.
const patience = time.Minute

func TestMain(m *testing.M) { fixture.Main(m) }

var must = fixture.Must

// built is a case whose program has been built and has run untraced.
type built struct {
	Case
	alone Outcome
}

func build(t *testing.T, archive *txtar.Archive) built {
	return buildWith(t, archive, toolchain.Toolchain{})
}

func buildWith(t *testing.T, archive *txtar.Archive, tc toolchain.Toolchain) built {
	c := built{Case: Build(t, archive, tc.Command(t, ""))}
	c.alone = c.run(t)
	return c
}

// run runs the case's command after the words of prefix.
func (c built) run(t *testing.T, prefix ...string) Outcome {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", `exec "$@" ` + c.Command, "sh"}, prefix...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, &stdout, &stderr
	// SIGTERM lets the tracer take its probes out.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		t.Fatalf("%s: no end within %v\n%s", Wrong, patience, &stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	status := cmd.ProcessState.ExitCode()
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return Outcome{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
}

// trace runs the case under a back end. It returns the verdict, and an account of the run.
func (c built) trace(t *testing.T, backend string) (Verdict, string) {
	file := backend + ".events"
	traced := c.run(t, fixture.Command(t), "--backend", backend, "-o", file, "trace.lua", "--")
	events, err := os.ReadFile(filepath.Join(c.Dir, file))
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	traced.Events = string(events)
	return c.Judge(c.alone, traced)
}

func TestCases(t *testing.T) {
	for name, archive := range All(t) {
		for _, tc := range toolchainsOf(archive) {
			t.Run(path.Join(name, tc.String()), func(t *testing.T) {
				t.Parallel()
				c := buildWith(t, archive, tc)
				for _, backend := range Backends {
					if toolchain.Matrix && backend == "tracefs" { // which reads the same plans, and less of them
						continue
					}
					t.Run(backend, func(t *testing.T) {
						if backend != "ptrace" {
							fixture.NeedRoot(t)
						}
						result, account := c.trace(t, backend)
						c.Check(t, backend, result, account)
					})
				}
			})
		}
	}
}

// compilers match the calls of each family in a case's build.
var compilers = map[toolchain.Family]*regexp.Regexp{
	toolchain.GCC: regexp.MustCompile(`(^|\s)g(cc|\+\+)\s`), toolchain.Clang: regexp.MustCompile(`(^|\s)clang(\+\+)?\s`),
	toolchain.Go: regexp.MustCompile(`(^|\s)go build\s`), toolchain.Rust: regexp.MustCompile(`(^|\s)rustc\s`),
}

// toolchainsOf returns those to build a case with. Under the build tag toolchains they are the other versions of each compiler
// that it calls, less those that its file "without" names, one a line, before the reason.
func toolchainsOf(archive *txtar.Archive) (all []toolchain.Toolchain) {
	script := file(archive, "build")
	if !toolchain.Matrix || toolchain.IsNamedIn(script) {
		return []toolchain.Toolchain{{}}
	}
	for _, family := range slices.Sorted(maps.Keys(compilers)) {
		if compilers[family].MatchString(script) {
			all = append(all, toolchain.Of(family)...)
		}
	}
	return slices.DeleteFunc(all, func(tc toolchain.Toolchain) bool {
		return strings.Contains("\n"+file(archive, "without"), "\n"+tc.String()+":")
	})
}

func TestOnlyTracefsWithAReasonMayBeIncomplete(t *testing.T) {
	for _, test := range []struct {
		backend, reason string
		result          Verdict
		want            bool
	}{
		{"tracefs", "no state\n", Incomplete, true},
		{"tracefs", "no state\n", Right, true},
		{"tracefs", "no state\n", Wrong, false},
		{"tracefs", "\n", Incomplete, false},
		{"bpf", "no state\n", Incomplete, false},
	} {
		if got := accepts(map[string]string{"tracefs": test.reason}, test.backend, test.result); got != test.want {
			t.Errorf("%+v: accepted is %v", test, got)
		}
	}
}

// TestFaultsAreCaught plants each kind of fault in a real trace. Given an argument, the program prints its own code,
// which a breakpoint changes.
func TestFaultsAreCaught(t *testing.T) {
	fixture.NeedRoot(t)
	const program = `-- build --
gcc -g -O2 -o t t.c
-- t.c --
#include <stdio.h>
__attribute__((noipa)) int f(int x) { return x; }
int main(int argc, char **argv)
{
	for (int i = 0; argc > 1 && i < 16; i++)
		printf("%x ", ((volatile unsigned char *)f)[i]);
	return f(7) != 7;
}
-- expected --
7
`
	for name, test := range map[string]struct {
		handler, command string
		want             Verdict
	}{
		"no fault":          {"print(e.x)", "./t", Right},
		"a nil":             {"print(nil)", "./t", Incomplete},
		"a wrong value":     {"print(e.x + 1)", "./t", Wrong},
		"an extra event":    {"print(e.x) print(e.x)", "./t", Wrong},
		"a changed program": {"print(e.x)", "./t 'own code'", Wrong},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := build(t, txtar.Parse(fmt.Appendf(nil, "%s-- trace.lua --\nprobe('t:f', {'x'}, function(e) %s end)\n-- command --\n%s\n",
				program, test.handler, test.command)))
			if got, account := c.trace(t, "bpf"); got != test.want {
				t.Errorf("want the verdict %s, not %s", test.want, account)
			}
		})
	}
}
