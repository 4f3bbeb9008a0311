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

// A tracer that lingers hands a process over to its heir, a later one that wants to trace it. Both append lines to a
// mailbox, a memfd which the heir opens through /proc. The heir asks, and gets the deadlines of the calls and a verdict.

const (
	mailboxName = "probescript-handover"

	wantLine = "want %d\n"             // pid
	callLine = "call %d %d %d %d %d\n" // tid, next, sp, sleeps, deadline in Unix nanoseconds or 0
	doneLine = "done %d %t\n"          // pid, whether it is let go
)

// mailbox is one end of it.
type mailbox struct {
	file *os.File
	read int64
}

func openMailbox(path string) (*mailbox, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	return &mailbox{file, end}, err
}

// post ignores errors, for which the heir's patience runs out.
func (m *mailbox) post(format string, args ...any) { _, _ = fmt.Fprintf(m.file, format, args...) }

// next returns the next line, or "".
func (m *mailbox) next() string {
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

func (t *tracer) openMailbox() {
	if fd, err := unix.MemfdCreate(mailboxName, unix.MFD_CLOEXEC); err == nil {
		t.mailbox, _ = openMailbox(fmt.Sprint("/proc/self/fd/", fd))
		unix.Close(fd)
	}
}

func (t *tracer) serveHeirs() {
	if t.mailbox == nil {
		return
	}
	for line := t.mailbox.next(); line != "" && !t.replaced; line = t.mailbox.next() {
		if pid := 0; scan(line, wantLine, &pid) {
			t.mailbox.post(doneLine, pid, t.handOver(pid))
		}
	}
}

// handOver lets go of a process, unless that would cut a transfer short. If it can it does so by exiting, which disturbs
// no thread.
func (t *tracer) handOver(pid int) bool {
	chosen := func(th *thread) bool { return th.pid == pid && !th.exiting }
	t.await(isDue)
	if t.anyThread(func(th *thread) bool { return chosen(th) && (th.call.done > 0 || th.stuck && th.seen) }) {
		return false
	}
	t.replaced = !t.anyThread(func(th *thread) bool { return th.expectsSignals() || !chosen(th) && th.seen && th.needsTracer() })
	if t.replaced {
		for _, th := range t.threads {
			t.bequeath(th)
		}
		return true
	}
	if t.anyThread(func(th *thread) bool {
		return chosen(th) && (th.stuck || th.vforking || th.call.active && th.mayBeCutShort())
	}) {
		return false
	}
	t.abandon(pid)
	return true
}

// bequeath tells any heir of a thread's call, which is about to go on untraced.
func (t *tracer) bequeath(th *thread) {
	c := &th.call
	if t.mailbox == nil || !c.active && !c.restarting {
		return
	}
	sleeps, deadline := readLastRun(th.tid).sleeps, int64(0)
	if !c.active {
		sleeps++
	}
	if !c.deadline.IsZero() {
		deadline = time.Now().Add(time.Until(c.deadline)).UnixNano()
	}
	t.mailbox.post(callLine, th.tid, c.next, c.sp, sleeps, deadline)
}

// legacy is a call that is handed over. The thread is in the same one if it has gone to sleep no more often.
type legacy struct {
	next, sp uint64
	sleeps   int
	deadline time.Time
}

// takeOver asks the tracer of a thread to let go of its process, if that is one which lingers.
func (t *tracer) takeOver(pid, tid, holder int) error {
	const patience = 5 * time.Second
	var box *mailbox
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", holder))
	for _, path := range paths {
		if name, _ := os.Readlink(path); box == nil && procfs.TrimDeleted(name) == "/memfd:"+mailboxName {
			box, _ = openMailbox(path)
		}
	}
	if box == nil {
		return nil // The attach will fail, unless it has just exited.
	}
	defer box.file.Close()
	box.post(wantLine, pid)
	for began, refused := time.Now(), false; !refused && time.Since(began) < patience; time.Sleep(time.Millisecond) {
		free, gone := HolderOf(pid) != holder, false
		for line := box.next(); line != ""; line = box.next() {
			var l legacy
			var id int
			var deadline int64
			if scan(line, callLine, &id, &l.next, &l.sp, &l.sleeps, &deadline) {
				if deadline != 0 {
					l.deadline = time.Now().Add(time.Until(time.Unix(0, deadline)))
				}
				t.legacies[id] = l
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

// inherit gives the call of a thread that is about to be seized the deadline that it had under the last tracer.
func (t *tracer) inherit(tid int, c *call) {
	l, ok := t.legacies[tid]
	delete(t.legacies, tid)
	for began := time.Now(); ok && c.next == 0 && readLastRun(tid).sleeps <= l.sleeps && time.Since(began) < tick; time.Sleep(time.Millisecond) {
		*c = peekCall(tid) // It has yet to go back to sleep.
	}
	if ok && l.next == c.next && l.sp == c.sp && c.asleep.sleeps <= l.sleeps {
		c.inherited = l.deadline
	}
}

// HolderOf returns a process that traces some thread of another, or 0.
func HolderOf(pid int) int {
	for _, s := range survey(pid) {
		if s.tracer != 0 {
			return procfs.ProcessOf(s.tracer)
		}
	}
	return 0
}
