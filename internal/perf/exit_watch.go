package perf

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// maxWatched bounds the threads of an ExitWatch. Each takes a descriptor.
const maxWatched = 1024

// ExitWatch tells whether any of some threads, or of all that they start from now on, still runs. It is an inherited
// event on each, which records nothing: the kernel hangs up on one when its last copy has gone. A process slips it by an
// exec that makes it undumpable.
type ExitWatch struct {
	events []unix.PollFd
	// page is the first event's ring, which the others share. An event without one always reports a hang-up.
	page []byte
}

// NewExitWatch watches the threads of processes. With an error it has only some, or none. The caller closes it either way.
func NewExitWatch(pids []int) (*ExitWatch, error) {
	cpus, err := onlineCPUs()
	t := &ExitWatch{}
	if err != nil {
		return t, err
	}
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Bits: unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	return t, EachThread(func() []int { return pids }, func(tid int) error {
		if len(t.events) == maxWatched {
			return fmt.Errorf("there are more than %d threads", maxWatched)
		}
		event, err := Open(attr, tid, cpus[0]) // an inherited event on all CPUs can have no ring
		if err != nil {
			return err
		}
		if t.page == nil {
			t.page, err = unix.Mmap(int(event), 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		} else {
			err = unix.IoctlSetInt(int(event), unix.PERF_EVENT_IOC_SET_OUTPUT, int(t.events[0].Fd))
		}
		if err != nil {
			return errors.Join(err, event.Close())
		}
		t.events = append(t.events, unix.PollFd{Fd: int32(event)})
		return nil
	})
}

// Holds reports whether a thread that it ties has yet to exit. One goroutine at a time may call it.
func (t *ExitWatch) Holds() bool {
	for {
		if _, err := unix.Poll(t.events, 0); !errors.Is(err, unix.EINTR) {
			return slices.ContainsFunc(t.events, func(e unix.PollFd) bool { return e.Revents == 0 })
		}
	}
}

// Close lets go of the threads.
func (t *ExitWatch) Close() {
	if t.page != nil {
		_ = unix.Munmap(t.page) // fails only for what Mmap did not return
	}
	for _, e := range t.events {
		Event(e.Fd).Close()
	}
	t.events, t.page = nil, nil
}
