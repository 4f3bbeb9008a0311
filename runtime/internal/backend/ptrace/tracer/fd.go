package tracer

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// fileKind classifies a descriptor of the program by how its calls react to a signal.
type fileKind uint8

const (
	otherFile fileKind = iota
	socket
	pipe
	terminal
	// memoryDevice is /dev/zero, /dev/full, /dev/random or /dev/urandom. These never block, but check for a signal
	// after each page.
	memoryDevice
)

func (th *thread) pathOf(fd uint64) string { return fmt.Sprintf("/proc/%d/fd/%d", th.tid, int32(fd)) }

// statOf returns the type, the device and the link count of one of the program's descriptors. It never waits for a file
// system.
func (th *thread) statOf(fd uint64) (file unix.Statx_t) {
	_ = unix.Statx(unix.AT_FDCWD, th.pathOf(fd), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_NLINK, &file)
	return file
}

// fileAt identifies the file that a path leads to, if any. It never waits for a file system.
func fileAt(path string) procfs.FileID {
	var file unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &file)
	return procfs.FileID{Device: unix.Mkdev(file.Dev_major, file.Dev_minor), Inode: file.Ino}
}

func (th *thread) fileOf(fd uint64) procfs.FileID { return fileAt(th.pathOf(fd)) }

func (th *thread) kindOf(fd uint64) fileKind {
	file := th.statOf(fd)
	switch file.Mode & unix.S_IFMT {
	case unix.S_IFSOCK:
		return socket
	case unix.S_IFIFO:
		return pipe
	case unix.S_IFCHR:
		if minor := file.Rdev_minor; file.Rdev_major == 1 && (minor == 5 || minor >= 7 && minor <= 9) {
			return memoryDevice
		}
		if name, _ := os.Readlink(th.pathOf(fd)); strings.HasPrefix(name, "/dev/tty") || strings.HasPrefix(name, "/dev/pt") {
			return terminal
		}
	}
	return otherFile
}

// blocks reports whether a descriptor lacks O_NONBLOCK.
func (th *thread) blocks(fd uint64) bool {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", th.tid, int32(fd)))
	var position, flags uint64
	_, err := fmt.Sscanf(string(text), "pos: %d\nflags: %o", &position, &flags)
	return err == nil && flags&unix.O_NONBLOCK == 0
}

// pipeState returns the capacity of a pipe that the program writes to, and whether a write would succeed at once.
func (th *thread) pipeState(theirs uint64) (capacity uint64, hasRoom bool) {
	fd, err := th.dupFD(theirs)
	if err != nil {
		if fd, err = unix.Open(th.pathOf(theirs), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
			return 0, false
		}
	}
	defer unix.Close(fd)
	size, _ := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0)
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	for {
		if _, err := unix.Poll(state, 0); !errors.Is(err, unix.EINTR) {
			return uint64(max(size, 0)), state[0].Revents == unix.POLLOUT
		}
	}
}

// protocolContains reports whether the name of a socket's protocol contains a word.
func (th *thread) protocolContains(fd uint64, word string) bool {
	var protocol [32]byte
	_, _ = unix.Getxattr(th.pathOf(fd), "system.sockprotoname", protocol[:])
	return bytes.Contains(protocol[:], []byte(word))
}

func (th *thread) isStream(fd uint64) bool {
	return th.protocolContains(fd, "TCP") || th.protocolContains(fd, "STREAM")
}
