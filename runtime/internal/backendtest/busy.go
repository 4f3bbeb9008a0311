package backendtest

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"probescript/internal/cpu"
	"probescript/internal/fixture"
	"probescript/internal/plan"
	"probescript/runtime/internal/procfs"
)

// Busy is a running testdata/busy.c, whose threads and children call its functions without pause.
type Busy struct {
	*Puppet
	// Points are at both functions, and one has a semaphore.
	Points []plan.Point
	code   []byte
}

// StartBusy builds and starts the program.
func StartBusy(t testing.TB) *Busy {
	t.Helper()
	source, err := sources.ReadFile("testdata/busy.c")
	must(t, err)
	p := &Program{t, fixture.Dir(t, map[string]string{"busy.c": string(source)}), cpu.AMD64}
	fixture.Sh(t, p.dir, "x86_64-linux-gnu-gcc -O1 -fcf-protection=none -pthread -o puppet busy.c")
	b := &Busy{Puppet: p.Start(0), Points: []plan.Point{p.At("triple", Words(p.Arg(0))), p.At("pushes", Words(p.Arg(0)))}}
	b.Points[0].Semaphore = p.Semaphore("semaphore")
	b.code = b.readCode()
	return b
}

// readCode returns all the code that the program has mapped from files.
func (b *Busy) readCode() (code []byte) {
	regions, err := procfs.Maps(b.PID)
	must(b.t, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", b.PID))
	must(b.t, err)
	defer memory.Close()
	for _, r := range regions {
		if r.Executable {
			part := make([]byte, r.End-r.Start)
			_, err := memory.ReadAt(part, int64(r.Start))
			must(b.t, err)
			code = append(code, part...)
		}
	}
	return code
}

// Finish wants the program's code as it was before any trace, ends the program, and wants all its results right.
func (b *Busy) Finish() {
	b.t.Helper()
	if !bytes.Equal(b.readCode(), b.code) {
		b.t.Error("the program's code has not been restored")
	}
	must(b.t, b.commands.Close())
	if faults := b.answer("the trace"); faults != 0 {
		b.t.Errorf("the program saw %d faults", faults)
	}
}

// AwaitHit returns once some hit has come, and takes those that have.
func (tr *Trace) AwaitHit() {
	tr.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(tr.Hits()) == 0; time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			tr.t.Fatal("no hit has come")
		}
	}
}

// Rounds attaches to a busy program and detaches 200 times, and wants it unharmed. The back end is closed, with its
// points in place, and opened again after each so many rounds.
func Rounds(t *testing.T, open Opener, each int) {
	busy := StartBusy(t)
	for range 200 / each {
		tr := Open(t, open, busy.Puppet)
		for round := 1; round <= each; round++ {
			tr.Hits()
			ids := tr.Place(busy.Points...)
			if tr.AwaitHit(); round < each {
				must(t, tr.Detach(ids))
			}
		}
		must(t, tr.Close())
	}
	busy.Finish()
}
