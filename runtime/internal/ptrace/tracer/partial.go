package tracer

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A blocking write that is interrupted returns what it has written so far, as does a recv with MSG_WAITALL. Untraced it
// would have gone on. So it is restarted with the rest of its data, and returns the sum.

// progress is what a call has transferred before it was restarted.
type progress struct{ done uint64 }

// buffer is a struct iovec.
type buffer struct{ start, size uint64 }

// vector returns where the buffers of a writev or sendmsg are listed, and how many there are.
func (th *thread) vector() (at, count uint64) {
	c := &th.call
	if size := c.abi.wordSize; c.name == sysSendmsg { // msg_iov and msg_iovlen
		return th.integer(c.args[1]+uint64(2*size), size), th.integer(c.args[1]+uint64(3*size), size)
	}
	return c.args[1], c.args[2]
}

// rest returns the first buffer of a thread's call with anything left after so many bytes, and its index.
func (th *thread) rest(done uint64) (left buffer, index uint64) {
	c := &th.call
	if c.name != sysWritev && c.name != sysSendmsg {
		return buffer{c.args[1] + done, c.args[2] - min(done, c.args[2])}, 0
	}
	size := uint64(c.abi.wordSize)
	at, count := th.vector()
	list := make([]byte, 2*size*min(count, 1024)) // UIO_MAXIOV
	for list = list[:th.read(at, list)]; uint64(len(list)) >= 2*size; list, index = list[2*size:], index+1 {
		b := buffer{integerOf(list[:size]), integerOf(list[size : 2*size])}
		if done < b.size {
			return buffer{b.start + done, b.size - done}, index
		}
		done -= b.size
	}
	return buffer{}, 0
}

// isCutShort reports whether a thread's call was to transfer all of its data, and has more left after so many bytes.
func (th *thread) isCutShort(count uint64) bool {
	const never = unix.MSG_DONTWAIT | unix.MSG_PEEK | unix.MSG_OOB | unix.MSG_FASTOPEN | unix.MSG_ZEROCOPY
	c := &th.call
	switch {
	case c.name == sysWrite, c.name == sysWritev:
	case c.name == sysSend && c.args[3]&never == 0:
	case c.name == sysSendmsg && c.args[2]&never == 0:
	case c.name == sysRecv && c.args[3]&(never|unix.MSG_WAITALL) == unix.MSG_WAITALL:
	default:
		return false
	}
	left, _ := th.rest(c.done + count)
	return left.size > 0 && !c.isOverdue()
}

// isBlockingStream reports whether the call of a thread is on a pipe, terminal or stream socket that blocks.
func (th *thread) isBlockingStream() bool {
	fd := th.call.args[0]
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", th.tid, int32(fd)))
	var position, flags uint64
	if _, err := fmt.Sscanf(string(text), "pos: %d\nflags: %o", &position, &flags); err != nil || flags&unix.O_NONBLOCK != 0 {
		return false
	}
	kind := th.kindOf(fd)
	if kind == socket && th.call.name == sysRecv { // Other sockets never write a part, but may well read less.
		var protocol [32]byte
		_, _ = unix.Getxattr(th.pathOf(fd), "system.sockprotoname", protocol[:])
		return bytes.Contains(protocol[:], []byte("TCP")) || bytes.Contains(protocol[:], []byte("STREAM"))
	}
	return kind != otherFile
}

type fileKind uint8

const (
	otherFile fileKind = iota
	socket
	pipe
	terminal
)

func (th *thread) pathOf(fd uint64) string { return fmt.Sprintf("/proc/%d/fd/%d", th.tid, int32(fd)) }

// statOf returns the type and the device of one of the program's descriptors. It does not wait for a file system.
func (th *thread) statOf(fd uint64) (file unix.Statx_t) {
	_ = unix.Statx(unix.AT_FDCWD, th.pathOf(fd), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &file)
	return file
}

func (th *thread) kindOf(fd uint64) fileKind {
	name, _ := os.Readlink(th.pathOf(fd))
	switch kind := th.statOf(fd).Mode & unix.S_IFMT; {
	case kind == unix.S_IFSOCK:
		return socket
	case kind == unix.S_IFIFO:
		return pipe
	case kind == unix.S_IFCHR && (strings.HasPrefix(name, "/dev/tty") || strings.HasPrefix(name, "/dev/pt")):
		return terminal
	}
	return otherFile
}

// skipDone changes the arguments of a restarted call to leave out what it has transferred.
func (th *thread) skipDone() {
	c := &th.call
	args, size := c.args, c.abi.wordSize
	left, index := th.rest(c.done)
	if c.name != sysWritev && c.name != sysSendmsg {
		args[1], args[2] = left.start, left.size
		th.setArguments(args)
		return
	}
	at, count := th.vector()
	at, count = at+index*uint64(2*size), count-index
	th.editMemory(at, words(size, left.start, left.size))
	if c.name == sysSendmsg { // Its ancillary data has been sent.
		th.editMemory(args[1]+uint64(2*size), words(size, at, count, 0, 0))
		return
	}
	args[1], args[2] = at, count
	th.setArguments(args)
}
