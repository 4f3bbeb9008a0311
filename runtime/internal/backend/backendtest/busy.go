package backendtest

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/procfs"
	"probescript/test/fixture"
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
	p := &Program{t, fixture.Dir(t, map[string]string{"busy.c": string(source)}), arch.AMD64}
	fixture.Sh(t, p.dir, "x86_64-linux-gnu-gcc -O1 -fcf-protection=none -pthread -o puppet busy.c")
	b := &Busy{Puppet: p.Start(0), Points: []plan.Point{p.At("triple", Words(p.Arg(0))), p.At("pushes", Words(p.Arg(0)))}}
	b.Points[0].UserCode().Semaphore = p.Semaphore("semaphore")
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

func (b *Busy) restored() bool { return bytes.Equal(b.readCode(), b.code) }

// awaitRestored waits, since a child of another test holds a probe's descriptor from its fork to its exec.
func (b *Busy) awaitRestored() {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !b.restored(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("the program's code has not been restored")
		}
	}
}

// Finish wants the program's code as it was before any trace, ends the program, and wants all its results right.
func (b *Busy) Finish() {
	b.t.Helper()
	if !b.restored() {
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

// Rounds opens the back end on a busy program and closes it 200 times. It wants a hit and then the code restored in each
// round, and the program's results right. In every other round the points are still in place at the close.
func Rounds(t *testing.T, open Opener) {
	busy := StartBusy(t)
	for round := range 200 {
		tr := Open(t, open, busy.Puppet)
		ids := tr.Place(busy.Points...)
		if tr.AwaitHit(); busy.restored() {
			t.Fatalf("round %d: the program's code has no probe in it", round)
		}
		if round%2 == 0 {
			must(t, tr.Detach(ids))
		}
		must(t, tr.Close())
		busy.awaitRestored()
	}
	busy.Finish()
}
