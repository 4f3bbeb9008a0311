package filewatch

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lease is a read lease on an open file (fcntl(2), "Leases"). Whoever opens the file for writing, or truncates it, breaks
// the lease: the holder gets SIGIO, and the writer waits until it is released, or for /proc/sys/fs/lease-break-time.
type lease struct{ file *os.File }

func (l lease) fcntl(command, arg int) (int, error) {
	return unix.FcntlInt(l.file.Fd(), command, arg)
}

// take gets the lease. Its error is EAGAIN while the file has a writer, also one that waits. A broken lease stays so.
func (l lease) take() error {
	_, _ = l.fcntl(unix.F_SETOWN, os.Getpid()) // or else the signal would go by way of this thread, which may exit
	_, err := l.fcntl(unix.F_SETLEASE, unix.F_RDLCK)
	return err
}

func (l lease) release() { _, _ = l.fcntl(unix.F_SETLEASE, unix.F_UNLCK) }

func (l lease) isIntact() bool {
	kind, err := l.fcntl(unix.F_GETLEASE, 0)
	return err == nil && kind == unix.F_RDLCK
}

// renew replaces a broken lease, unless the file has a writer. One that does not wait, as touch does not, gets a moment to leave.
func (l lease) renew() bool {
	const patience = 100 * time.Millisecond
	for began := time.Now(); errors.Is(l.take(), unix.EAGAIN); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			return false
		}
	}
	l.release()
	return l.take() == nil
}
