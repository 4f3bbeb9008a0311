// Package janitor removes what killed traces have left in tracefs. A definition there outlives its maker, and cannot be
// deleted while it is in use.
package janitor

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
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

// name is argv[0] of a janitor. Its standard input is a pidfd of the process to outlive.
const name = "probescript (clean-up)"

func init() {
	if len(os.Args) != 1 || os.Args[0] != name {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte("tracefs-janitor"), 0) // so that a kill by name spares it
	os.Stdout.Close()
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, -1)
	}
	Sweep()
	time.Sleep(200 * time.Millisecond) // a task that was exiting meanwhile can keep a definition busy
	Sweep()
	os.Exit(0)
}

// Hire starts a copy of this program that sweeps once this process has died, unless dismiss is called first. It returns
// when that has begun to wait, so that a trace of every process sees nothing of it.
func Hire() (dismiss func(), err error) {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	self := os.NewFile(uintptr(fd), "pidfd")
	defer self.Close()
	// In a session of its own, it gets no signal that is sent to this process's group.
	janitor := &exec.Cmd{Path: "/proc/self/exe", Args: []string{name}, Dir: "/", Stdin: self, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	ready, err := janitor.StdoutPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, err
	}
	_, _ = io.Copy(io.Discard, ready)
	return func() {
		_ = janitor.Process.Kill()
		_ = janitor.Wait() // it reports the kill
	}, nil
}
