package hostile

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// The caps on one run. Those on memory and CPU time do not depend on the machine's load; patience is for a run that blocks.
const (
	memoryCap = "--data=536870912"
	cpuCap    = "--cpu=10"
	patience  = time.Minute
)

// outcome is how a run ended. Its status is -1 if a cap killed it.
type outcome struct {
	status         int
	stdout, stderr string
}

// capped runs the command in a folder, under the caps.
func capped(t *testing.T, dir string, args ...string) outcome {
	t.Helper()
	args = append([]string{memoryCap, cpuCap, fixture.Command(t)}, args...)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "prlimit", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, time.Second
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS=")
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// gives checks a run's status, and that it printed a text on either stream.
func (o outcome) gives(t *testing.T, status int, text string) {
	t.Helper()
	if o.status != status || !strings.Contains(o.stdout+o.stderr, text) {
		t.Errorf("got status %d, want %d and %q; it printed\n%.1000s\n%.1000s", o.status, status, text, o.stdout, o.stderr)
	}
}
