package tracer

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A lingering tracer hands a process over to a later tracer that wants to attach to it. The two append lines to a
// memfd, which the later one opens through /proc. The later tracer asks for a process. The lingering one answers with
// the deadlines of the calls under way, and says whether it has detached.

const (
	handoverName = "probescript-handover"

	wantLine = "want %d\n"             // pid
	callLine = "call %d %d %d %d %d\n" // tid, next, sp, sleeps, deadline in Unix nanoseconds or 0
	doneLine = "done %d %t\n"          // pid, whether the tracer has detached
)

// handoverFile is one tracer's view of the memfd.
type handoverFile struct {
	file *os.File
	read int64
}

func openHandoverFile(path string) (*handoverFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	return &handoverFile{file, end}, err
}

// post appends a line. It ignores errors, since the other side times out.
func (m *handoverFile) post(format string, args ...any) { _, _ = fmt.Fprintf(m.file, format, args...) }

// next returns the next line, or "".
func (m *handoverFile) next() string {
	var buffer [128]byte
	n, _ := m.file.ReadAt(buffer[:], m.read)
	text := string(buffer[:n])
	line := text[:strings.IndexByte(text, '\n')+1]
	m.read += int64(len(line))
	return line
}

func scan(line, format string, args ...any) bool {
	_, err := fmt.Sscanf(line, format, args...)
	return err == nil
}

func (t *tracer) createHandoverFile() {
	if fd, err := unix.MemfdCreate(handoverName, unix.MFD_CLOEXEC); err == nil {
		t.handover, _ = openHandoverFile(fmt.Sprint("/proc/self/fd/", fd))
		unix.Close(fd)
	}
}

// serveHandovers answers the requests that later tracers have posted.
func (t *tracer) serveHandovers() {
	if t.handover == nil {
		return
	}
	for line := t.handover.next(); line != "" && !t.replaced; line = t.handover.next() {
		if pid := 0; scan(line, wantLine, &pid) {
			t.handover.post(doneLine, pid, t.handOver(pid))
		}
	}
}

// handOver detaches from a process, unless that would cut a transfer short, and reports whether it did.
func (t *tracer) handOver(pid int) bool {
	t.await(owesStop)
	how := t.chooseHandover(pid)
	switch how {
	case byExiting:
		t.replaced = true
		for _, th := range t.threads {
			t.publishCall(th)
		}
	case byDetaching:
		t.detachByForce(pid)
	}
	return how != noHandover
}

// handoverMethod is a way to give up a process.
type handoverMethod uint8

const (
	noHandover handoverMethod = iota
	byExiting
	byDetaching
)

// chooseHandover prefers an exit, because PTRACE_DETACH needs each thread to be stopped, which interrupts its call. But
// an exit gives up every process, and detaches the threads in no particular order; see detachReady.
func (t *tracer) chooseHandover(pid int) handoverMethod {
	chosen := func(th *thread) bool { return th.pid == pid && !th.exiting }
	neverSafe := func(th *thread) bool { return chosen(th) && (th.call.done > 0 || th.uninterruptible && th.hasStopped) }
	forbidsExit := func(th *thread) bool { return th.expectsSignals() || !chosen(th) && th.hasStopped && th.needsTracer() }
	forbidsStop := func(th *thread) bool {
		return chosen(th) && (th.uninterruptible || th.vforking || th.call.active && th.mayBeCutShort())
	}
	switch {
	case t.anyThread(neverSafe):
		return noHandover
	case !t.anyThread(forbidsExit):
		return byExiting
	case t.anyThread(forbidsStop):
		return noHandover
	}
	return byDetaching
}

// publishCall tells any later tracer about the call of a thread that is about to be detached.
func (t *tracer) publishCall(th *thread) {
	c := &th.call
	if t.handover == nil || !c.active && !c.restarting {
		return
	}
	sleeps, deadline := readLastRun(th.tid).sleeps, int64(0)
	if !c.active {
		sleeps++
	}
	if !c.deadline.IsZero() {
		deadline = time.Now().Add(time.Until(c.deadline)).UnixNano()
	}
	t.handover.post(callLine, th.tid, c.next, c.sp, sleeps, deadline)
}

// handedOverCall is a call that an earlier tracer has published. The thread is still in that call if it has not gone to
// sleep more often than sleeps says.
type handedOverCall struct {
	next, sp uint64
	sleeps   int
	deadline time.Time
}

// takeOver asks the holder, which traces a thread, to detach from its process. It does nothing unless the holder is a
// lingering tracer.
func (t *tracer) takeOver(pid, tid, holder int) error {
	const longest = 5 * time.Second
	var box *handoverFile
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", holder))
	for _, path := range paths {
		if name, _ := os.Readlink(path); box == nil && procfs.TrimDeleted(name) == "/memfd:"+handoverName {
			box, _ = openHandoverFile(path)
		}
	}
	if box == nil {
		return nil // The attach will fail, unless the holder has just exited.
	}
	defer box.file.Close()
	box.post(wantLine, pid)
	for began, refused := time.Now(), false; !refused && time.Since(began) < longest; time.Sleep(time.Millisecond) {
		free, gone := HolderOf(pid) != holder, false
		for line := box.next(); line != ""; line = box.next() {
			var l handedOverCall
			var id int
			var deadline int64
			if scan(line, callLine, &id, &l.next, &l.sp, &l.sleeps, &deadline) {
				if deadline != 0 {
					l.deadline = time.Now().Add(time.Until(time.Unix(0, deadline)))
				}
				t.handedOver[id] = l
			} else if scan(line, doneLine, &id, &gone) && id == pid {
				refused = !gone
			}
		}
		if free {
			return nil
		}
		_ = unix.Tgkill(holder, holder, unix.SIGURG)
	}
	return fmt.Errorf("process %d, of an earlier probescript, stays with thread %d, which is blocked; try again when that has gone on", holder, tid)
}

// inheritDeadline gives the call of a thread that is about to be attached the deadline that it had under the previous
// tracer.
func (t *tracer) inheritDeadline(tid int, c *call) {
	l, ok := t.handedOver[tid]
	delete(t.handedOver, tid)
	for began := time.Now(); ok && c.next == 0 && readLastRun(tid).sleeps <= l.sleeps && time.Since(began) < tick; time.Sleep(time.Millisecond) {
		*c = peekCall(tid) // It has yet to go back to sleep.
	}
	if ok && l.next == c.next && l.sp == c.sp && c.asleep.sleeps <= l.sleeps {
		c.inherited = l.deadline
	}
}

// HolderOf returns a process that traces some thread of another, or 0.
func HolderOf(pid int) int {
	for _, s := range readTaskStatuses(pid) {
		if s.tracer != 0 {
			return procfs.ProcessOf(s.tracer)
		}
	}
	return 0
}
