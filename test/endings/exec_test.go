package endings

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"probescript/test/fixture"
)

// An exec kills threads that are at a breakpoint, and may give one's id to the thread that called it.
func TestPtraceGivesNoTrapToTheThreadThatTakesAnID(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "execer")
	fixture.Sh(t, "testdata", fmt.Sprintf("gcc -g -w -pthread -DSPINNERS=4 -DPAUSE=0 -o '%s' execer.c", program))
	s := newStage(t, program)
	tr := s.trace("--backend ptrace -- ./server", `probe("f", {}, function() end)
local runs = 0
probe("main", {}, function(e)
  runs = runs + 1
  if runs == 300 then io.open("enough", "w"):close() end
end)
probe("last", function() print("last") end)`)
	s.equal(tr.finish(), 7)
	s.equal(tr.printed(), "last\n")
}

// Each round is a race, which about one in ten would lose.
func TestPtraceJoinsThreadsThatKeepCallingExec(t *testing.T) {
	t.Parallel()
	fixture.NeedRoot(t)
	program := filepath.Join(t.TempDir(), "execer")
	fixture.Sh(t, "testdata", fmt.Sprintf("gcc -g -w -pthread -o '%s' execer.c", program))
	for round := range 60 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			s := newStage(t, program)
			execer := exec.Command("./server")
			exited := s.launch(execer)
			tr := s.trace(fmt.Sprint("--backend ptrace -p ", execer.Process.Pid), `probe("last", function() print("last") end)`)
			s.must(os.WriteFile(filepath.Join(s.dir, "enough"), nil, 0o600))
			s.equal(tr.finish(), 0)
			<-exited
			_ = execer.Wait() // the status tells
			s.equal(execer.ProcessState.ExitCode(), 7)
			s.equal(tr.printed(), "last\n")
			s.has(tr.said(), `\Atracing .*\n1 hit, .*\n\z`)
		})
	}
}
