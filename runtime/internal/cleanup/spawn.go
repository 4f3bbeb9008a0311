package cleanup

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Spawn starts a copy of this program that can outlive it, with a name as its only argument, and does not wait for it. The copy's
// standard input is the other end of the returned SOCK_SEQPACKET socket, and its standard output is a pidfd of this process.
// It gets SIGCONT when this process dies.
func Spawn(name string) (copied *os.Process, socket int, err error) {
	if os.Getpid() == 1 {
		return nil, 0, errors.New("no process outlives the first of a container")
	}
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("pidfd_open", err)
	}
	self := os.NewFile(uintptr(fd), "pidfd")
	defer self.Close()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(ends[1]), "socket")
	defer theirs.Close()
	// In a session of its own, it gets no signal that is sent to this process's group.
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{name}, Dir: "/", Stdin: theirs, Stdout: self}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGCONT}
	if err := cmd.Start(); err != nil {
		return nil, 0, errors.Join(err, unix.Close(ends[0]))
	}
	go func() { _ = cmd.Wait() }() // it has nothing to report
	return cmd.Process, ends[0], nil
}

// Become reports whether Spawn has started this process with a name. If so it takes another for its comm, so that a kill by name
// spares it.
func Become(name, comm string) bool {
	if len(os.Args) != 1 || os.Args[0] != name {
		return false
	}
	_ = os.WriteFile("/proc/self/comm", []byte(comm), 0)
	signal.Ignore(unix.SIGTERM) // which a service manager sends as the tracer exits
	return true
}

// AwaitTracer returns once the process that has spawned this one has exited, and so has closed all its descriptors.
func AwaitTracer() {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: 1, Events: unix.POLLIN}}, -1)
	}
}
