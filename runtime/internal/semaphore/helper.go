package semaphore

import (
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/procfs"
)

// helperName is argv[0] of a helper: a copy of this program that lowers the words that are still raised when its
// standard input ends, as it does when the tracer is killed.
const helperName = "probescript (semaphores)"

// raisedWord is a word in a process, with what it takes to know it again.
type raisedWord struct {
	PID           int
	At            addr.Runtime
	File          procfs.FileID
	Semaphore     plan.Semaphore
	MarkerAddress addr.Link
	MarkerOffset  addr.Offset
	// Image tells it from the word that the process had there before an exec.
	Image uint64
}

// note tells a helper that a word is raised, or no longer its concern.
type note struct {
	Word   raisedWord
	Raised bool
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != helperName {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte("sdt-semaphores"), 0) // so that a kill by name spares it
	raised := map[raisedWord]bool{}
	for notes := gob.NewDecoder(os.Stdin); ; {
		var n note
		if notes.Decode(&n) != nil {
			break
		}
		if raised[n.Word] = true; !n.Raised {
			delete(raised, n.Word)
		}
	}
	for w := range raised {
		w.lower()
	}
	os.Exit(0)
}

// lower lowers the word, if the process still has it there. No one is left to hear of a failure.
func (w raisedWord) lower() {
	sp := &space{dir: procfs.Dir(w.PID)}
	var err error
	if sp.mem, err = os.OpenFile(sp.dir+"/mem", os.O_RDWR, 0); err != nil {
		return
	}
	defer sp.mem.Close()
	sp.regions, _ = procfs.Maps(w.PID)
	if words, _ := sp.find(target{w.File, w.Semaphore}, anchor{w.MarkerAddress, w.MarkerOffset}); slices.Contains(words, w.At) {
		_ = sp.change(w.At, func(value uint16) uint16 { return max(value, 1) - 1 })
	}
}

// helper is the tracer's end of one.
type helper struct {
	pipe  *os.File
	notes *gob.Encoder
}

func startHelper() (*helper, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// In a session of its own, it gets no signal that is sent to this process's group.
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{helperName}, Dir: "/", Stdin: theirs, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go func() { _ = cmd.Wait() }() // it has nothing to report
	return &helper{ours, gob.NewEncoder(ours)}, nil
}

// mark records whether a word is ours, and tells the helper.
func (s *Set) mark(w *wanted, k word, raised bool) {
	if w.raised[k] == raised {
		return
	}
	if w.raised[k] = true; !raised {
		delete(w.raised, k)
	}
	// This fails only if the helper was killed, and the tracer then lowers the word all the same.
	_ = s.helper.notes.Encode(note{raisedWord{k.pid, k.at, w.file, w.semaphore, w.marker.address, w.marker.offset, k.image}, raised})
}
