package textguard

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/cleanup"
	"probescript/runtime/internal/procfs"
)

// A watchdog is a helper process that finishes the guard's work if the tracer is killed. To continue a stopped process is not enough:
// the kernel removes the breakpoints with the tracer, but not their copies.
//
// It is stopped from the start, so that it costs the trace no time. Its messages wait in the socket.
const watchdogName = "probescript (watchdog)"

// subject is what a message to the watchdog is about, and all that it holds besides descriptors. Any that is not negative is an index
// into Guard.files, and comes with the file and with its fileNote.
type subject int32

const (
	// These come with the descriptor of a bpf.Waiting.
	remapsSubject subject = -1 - iota
	gatesSubject
	// This comes with a note that lists the traced processes. Their descendants are traced too.
	tracedSubject
)

// fileNote is what the watchdog needs of a file.
type fileNote struct {
	Inodes  []uint64
	Layout  resolver.Layout
	Trap    []byte
	Offsets []addr.Offset
}

// watchdog is the tracer's end of one. Nil stands for none.
type watchdog struct {
	process *os.Process
	socket  int
	told    int
	traced  []int
}

// startWatchdog starts the guard's, unless it has tried.
func (g *Guard) startWatchdog() {
	if g.watchdogTried {
		return
	}
	g.watchdogTried = true
	process, socket, err := cleanup.Spawn(watchdogName)
	if err != nil {
		g.config.Explain("a SIGKILL could leave a process stopped that reads its own code: " + err.Error())
		return
	}
	g.watchdog = &watchdog{process: process, socket: socket}
	_ = process.Signal(unix.SIGSTOP) // signals and messages fail only if it was killed
}

func (w *watchdog) tell(about subject, fds ...int) {
	if w == nil {
		return
	}
	const maxUnread = 32 // each holds descriptors, and the socket has room for only so many
	if w.told++; w.told == maxUnread {
		_ = w.process.Signal(unix.SIGCONT)
	}
	_ = unix.Sendmsg(w.socket, binary.NativeEndian.AppendUint32(nil, uint32(about)), unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
}

// describe tells the watchdog where a file has breakpoints, in place of what was said before.
func (w *watchdog) describe(index int, f *file) error {
	note := fileNote{Inodes: f.inodes, Layout: f.layout, Trap: f.trap}
	for _, b := range f.breakpoints {
		note.Offsets = append(note.Offsets, b.Offset)
	}
	return w.tellWith(note, subject(index), int(f.content.Fd()))
}

// name tells the watchdog which processes are traced.
func (w *watchdog) name(traced []int) error {
	if w == nil || slices.Equal(traced, w.traced) {
		return nil
	}
	w.traced = traced
	return w.tellWith(traced, tracedSubject)
}

// tellWith is tell with one more descriptor. That is a memfd with a note as JSON, which may be too long for a message.
func (w *watchdog) tellWith(note any, about subject, fds ...int) error {
	fd, err := unix.MemfdCreate("probescript", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	out := os.NewFile(uintptr(fd), "memfd")
	if err = json.NewEncoder(out).Encode(note); err == nil {
		w.tell(about, append(fds, fd)...)
	}
	return errors.Join(err, out.Close())
}

func readNote(fd int, note any) error {
	return json.NewDecoder(io.NewSectionReader(os.NewFile(uintptr(fd), "note"), 0, math.MaxInt64)).Decode(note)
}

func (w *watchdog) close() error {
	if w == nil {
		return nil
	}
	_ = w.process.Kill()
	return unix.Close(w.socket)
}

func init() {
	if !cleanup.Become(watchdogName, "stop-watchdog") {
		return
	}
	told := listen()
	cleanup.AwaitTracer()
	time.Sleep(50 * time.Millisecond) // the kernel does not wait for the BPF programs that are running as it detaches them
	takeOver(told)
	os.Exit(0)
}

// listen returns the last descriptors about each subject, once the socket has closed.
func listen() map[subject][]int {
	told := map[subject][]int{}
	data, control := make([]byte, 4), make([]byte, unix.CmsgSpace(2*4))
	for {
		n, size, _, _, _ := unix.Recvmsg(0, data, control, 0) // Go's signal handlers restart it
		if n < len(data) {
			return told
		}
		about := subject(binary.NativeEndian.Uint32(data))
		if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
			for _, fd := range told[about] {
				unix.Close(fd)
			}
			told[about], _ = unix.ParseUnixRights(&messages[0])
		}
	}
}

// takeOver answers the processes that the tracer has left waiting, and mends the copies of all. No one is left to hear of a failure.
func takeOver(told map[subject][]int) {
	var traced []int
	g := New(Config{IsTraced: func(int) bool { return false }, Traced: func() []int { return withDescendants(traced) }, Warn: func(string) {}})
	var remaps []compile.Remap
	stopped := map[int32][]compile.Remap{}
	for about, fds := range told {
		switch {
		case about == remapsSubject:
			if waiting, err := bpf.AdoptWaiting[compile.Remap](fds[0]); err == nil {
				remaps = waiting.All()
			}
		case about == gatesSubject:
			if waiting, err := bpf.AdoptWaiting[compile.Stop](fds[0]); err == nil {
				for _, stop := range waiting.All() {
					stopped[stop.PID] = nil
				}
			}
		case about == tracedSubject:
			_ = readNote(fds[0], &traced)
		case len(fds) == 2:
			var note fileNote
			if readNote(fds[1], &note) == nil {
				g.adopt(os.NewFile(uintptr(fds[0]), "file"), note)
			}
		}
	}
	for _, r := range remaps {
		if r.Stops == 0 {
			g.rescue(r)
		} else {
			stopped[r.PID] = append(stopped[r.PID], r)
		}
	}
	var handlers sync.WaitGroup
	for pid, own := range stopped {
		handlers.Go(func() { g.whileStopped(int(pid), func(m memory) error { return g.answerAll(m, own) }) })
	}
	handlers.Wait()
	g.sweepCopies()
}

func withDescendants(pids []int) []int {
	children := map[int][]int{}
	for child, parent := range procfs.Parents() {
		children[parent] = append(children[parent], child)
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		delete(children, pids[i])
	}
	return slices.Compact(slices.Sorted(slices.Values(pids)))
}

// adopt adds a file that the tracer has described.
func (g *Guard) adopt(content *os.File, note fileNote) {
	f := &file{content: content, inodes: note.Inodes, layout: note.Layout, trap: note.Trap}
	for _, offset := range note.Offsets {
		f.add(plan.Instruction{Offset: offset}, false)
	}
	g.files = append(g.files, f)
}
