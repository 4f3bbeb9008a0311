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
	c := built{Case: Build(t, archive, "")}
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
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := build(t, archive)
			for _, backend := range Backends {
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
