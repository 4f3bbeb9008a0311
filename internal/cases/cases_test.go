package cases

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/internal/fixture"
)

const (
	module = "../.."
	// patience bounds one run of a program, so that a hang fails its own case.
	patience = time.Minute
)

func TestMain(m *testing.M) { fixture.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needCommand(t *testing.T) {
	fixture.NeedRoot(t)
}

// built is a case whose program has been built and has run untraced.
type built struct {
	files        map[string]string
	dir, command string
	alone        outcome
}

func build(t *testing.T, archive *txtar.Archive) built {
	c := built{files: map[string]string{"command": "./t"}}
	for _, file := range archive.Files {
		c.files[file.Name] = string(file.Data)
	}
	for _, name := range []string{"build", "trace.lua", "expected"} {
		if _, ok := c.files[name]; !ok {
			t.Fatalf("the case has no file %q", name)
		}
	}
	c.dir, c.command = fixture.Dir(t, c.files), strings.TrimSpace(c.files["command"])
	fixture.Sh(t, c.dir, "sh -e build")
	c.alone = c.run(t)
	return c
}

// run runs the case's command after the words of prefix.
func (c built) run(t *testing.T, prefix ...string) outcome {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", `exec "$@" ` + c.command, "sh"}, prefix...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, &stdout, &stderr
	// SIGTERM lets the tracer take its probes out.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		t.Fatalf("%s: no end within %v\n%s", wrong, patience, &stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	status := cmd.ProcessState.ExitCode()
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return outcome{status: status, stdout: stdout.String(), stderr: stderr.String()}
}

// trace runs the case under a back end. It returns the verdict, and an account of the run.
func (c built) trace(t *testing.T, backend string) (verdict, string) {
	file := backend + ".events"
	traced := c.run(t, fixture.Command(t), "--backend", backend, "-o", file, "trace.lua", "--")
	events, err := os.ReadFile(filepath.Join(c.dir, file))
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	traced.events = string(events)
	result, cause := judge(c.files["expected"], c.alone, traced)
	return result, fmt.Sprintf("%s: %s\nwant %q\ngot  %q\nalone:  status %d, printed %q\ntraced: status %d, printed %q\n%s",
		result, cause, c.files["expected"], events, c.alone.status, c.alone.stdout, traced.status, traced.stdout, traced.stderr)
}

// accepts says whether a case with these files passes with this verdict.
func accepts(files map[string]string, backend string, result verdict) bool {
	excused := backend == "tracefs" && strings.TrimSpace(files["tracefs"]) != ""
	return result == right || result == incomplete && excused
}

func TestCases(t *testing.T) {
	needCommand(t)
	root, found := filepath.Join(module, "testdata", "cases"), false
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if name, isCase := strings.CutSuffix(path, ".txtar"); isCase {
			found = true
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				runCase(t, filepath.Join(root, path))
			})
		}
		return err
	}))
	if !found {
		t.Fatalf("no cases under %s", root)
	}
}

func runCase(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	must(t, err)
	c := build(t, archive)
	for _, backend := range []string{"bpf", "tracefs", "ptrace"} {
		t.Run(backend, func(t *testing.T) {
			if result, account := c.trace(t, backend); !accepts(c.files, backend, result) {
				t.Error(account)
			} else if result != right {
				t.Logf("%s: %s", result, c.files["tracefs"])
			}
		})
	}
}

func TestOnlyTracefsWithAReasonMayBeIncomplete(t *testing.T) {
	for _, test := range []struct {
		backend, reason string
		result          verdict
		want            bool
	}{
		{"tracefs", "no state\n", incomplete, true},
		{"tracefs", "no state\n", right, true},
		{"tracefs", "no state\n", wrong, false},
		{"tracefs", "\n", incomplete, false},
		{"bpf", "no state\n", incomplete, false},
	} {
		if got := accepts(map[string]string{"tracefs": test.reason}, test.backend, test.result); got != test.want {
			t.Errorf("%+v: accepted is %v", test, got)
		}
	}
}

// TestFaultsAreCaught plants each kind of fault in a real trace. Given an argument, the program prints its own code,
// which a breakpoint changes.
func TestFaultsAreCaught(t *testing.T) {
	needCommand(t)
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
		want             verdict
	}{
		"no fault":          {"print(e.x)", "./t", right},
		"a nil":             {"print(nil)", "./t", incomplete},
		"a wrong value":     {"print(e.x + 1)", "./t", wrong},
		"an extra event":    {"print(e.x) print(e.x)", "./t", wrong},
		"a changed program": {"print(e.x)", "./t 'own code'", wrong},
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
