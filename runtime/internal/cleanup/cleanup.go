// Package cleanup takes down a trace's tracefs events from another process. A definition there outlives its maker, also
// one that is killed, and cannot be deleted while it is in use. And the last descriptor of an event takes tens of
// milliseconds to close, one event at a time, for which a trace should not have to wait.
package cleanup

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"probescript/tracefs"
)

// Sweep removes the definitions of dead traces, as opening a group does. Any user but root just fails to.
func Sweep() {
	if group, err := tracefs.Open(); err == nil {
		group.Close()
	}
}

// name is argv[0] of a helper.
//
// A message is a Ticket. With descriptors it asks to keep them, and without to close those. The ticket 0 says that the
// trace is over.
const name = "probescript (clean-up)"

// AwaitOverwritten returns once no helper keeps a uprobe in a file as it was before a change.
func AwaitOverwritten(path string) error {
	group, err := tracefs.Open()
	if err != nil {
		return nil // this user's traces have had no helper
	}
	return errors.Join(group.AwaitOverwritten(path), group.Close())
}

// Ticket names some descriptors that a helper keeps.
type Ticket uint32

// flush is no ticket, but asks to close at once what was dropped, and then the descriptor that comes with it.
const flush Ticket = math.MaxUint32

// linger is how long dropped descriptors stay open. To close them takes the kernel's locks for a tenth of a second, for which a
// trace that a script starts right after this one would wait.
const linger = 750 * time.Millisecond

// maxKept is the most descriptors under one ticket.
const maxKept = 4

func init() {
	if !Become(name, "tracefs-janitor") {
		return
	}
	_ = unix.Shutdown(0, unix.SHUT_WR)
	serve()
	Sweep()
	time.Sleep(200 * time.Millisecond) // a task that was exiting meanwhile can keep a definition busy
	Sweep()
	os.Exit(0)
}

// serve returns when the trace is over or its process has died, and all that was kept is closed.
func serve() {
	kept := map[Ticket][]int{}
	var closers sync.WaitGroup
	hurry := make(chan struct{})
	drop := func(ticket Ticket, delay time.Duration) {
		fds, hurry := kept[ticket], hurry
		delete(kept, ticket)
		closers.Go(func() {
			select {
			case <-time.After(delay):
			case <-hurry:
			}
			for _, fd := range fds {
				unix.Close(fd)
			}
		})
	}
	for ticket, fds := receive(); ticket != 0; ticket, fds = receive() {
		if fds == nil {
			drop(ticket, linger)
			continue
		}
		kept[ticket] = fds
		if ticket == flush {
			close(hurry)
			closers.Wait()
			hurry = make(chan struct{})
			drop(flush, 0)
		}
	}
	for ticket := range kept {
		drop(ticket, 0)
	}
	closers.Wait()
}

// receive returns the next message. After the last it waits for the tracer's end, and returns 0.
func receive() (ticket Ticket, fds []int) {
	data, control := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxKept))
	n, size, _, _, _ := unix.Recvmsg(0, data, control, 0) // Go's signal handlers restart it
	if n < len(data) {
		AwaitTracer()
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:max(size, 0)]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return Ticket(binary.NativeEndian.Uint32(data)), fds
}

// Helper is a copy of this program that sweeps after Close, or once this process has died. Any goroutine may call it.
// One that is nil, or has been killed, keeps nothing, and the caller's own descriptors are then the last.
type Helper struct {
	socket int
	mu     sync.Mutex
	last   Ticket
}

// Start starts a helper, and does not wait for it.
func Start() (*Helper, error) {
	_, socket, err := Spawn(name)
	if err != nil {
		return nil, err
	}
	return &Helper{socket: socket}, nil
}

// AwaitIdle returns once the helper has begun to wait, so that a trace of every process sees nothing of its start.
func (h *Helper) AwaitIdle() { _, _ = unix.Read(h.socket, make([]byte, 1)) }

// Keep gives the helper copies of some descriptors, which it closes in their order at Drop.
func (h *Helper) Keep(fds ...int) Ticket {
	if h == nil {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last++
	h.send(h.last, unix.UnixRights(fds...))
	return h.last
}

// Drop has the helper close some descriptors, and does not wait for that. The ticket 0 names none.
func (h *Helper) Drop(ticket Ticket) {
	if ticket != 0 {
		h.send(ticket, nil)
	}
}

// Flush returns once the descriptors that were dropped are closed, or the kernel must be stuck.
func (h *Helper) Flush() error {
	const patience = 10 * time.Second
	if h == nil {
		return nil
	}
	done, held, err := os.Pipe()
	if err != nil {
		return err
	}
	h.send(flush, unix.UnixRights(int(held.Fd())))
	err = errors.Join(held.Close(), done.SetReadDeadline(time.Now().Add(patience)))
	_, _ = done.Read(make([]byte, 1)) // nothing is written
	return errors.Join(err, done.Close())
}

// Close lets the helper close the rest, sweep and exit. The caller has let go of its tracefs groups.
func (h *Helper) Close() error {
	if h == nil {
		return nil
	}
	h.send(0, nil)
	return unix.Close(h.socket)
}

func (h *Helper) send(ticket Ticket, rights []byte) {
	_ = unix.Sendmsg(h.socket, binary.NativeEndian.AppendUint32(nil, uint32(ticket)), rights, nil, unix.MSG_NOSIGNAL)
}
