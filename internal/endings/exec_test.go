package endings

import (
	"fmt"
	"path/filepath"
	"testing"

	"probescript/internal/fixture"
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
