// Package launch starts a command as a shell would, but can hold it before its first instruction.
//
// The child keeps this process's environment, process group, terminal and inherited descriptors. Package syscall
// gives it back the original RLIMIT_NOFILE, and signals.go and relay.go the signals that were ignored or blocked. It is
// held with ptrace, which lets go of it when the loader has finished, at the latest.
package launch

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"probescript/internal/priority"
)

// Command is what to start.
type Command struct {
	// Path is the file, as Find returns it.
	Path string
	Argv []string
	// Env is its environment. Credential, unless it is nil, is who runs it.
	Env        []string
	Credential *syscall.Credential
	// Files are its standard input, output and error.
	Files [3]*os.File
	// Hold keeps it before its first instruction until Release.
	Hold bool
	// Traceable lets this process's other children trace it, where Yama would not.
	Traceable bool
	// Exited is called on another goroutine when it has been reaped, with its status: 128 plus the signal, if one
	// killed it. Otherwise the signal is -1.
	Exited func(status int, signal syscall.Signal)
}

// Child is a command that was started. Either Release or Abort must be called on it, once.
type Child struct {
	PID    int
	resume chan func(*tracee)
	// prepare takes what must be done before that.
	prepare chan func(*tracee)
	reaped  chan struct{}
}

// Start starts the command, and returns when its exec has succeeded or failed.
func Start(c Command) (*Child, error) {
	child := &Child{resume: make(chan func(*tracee), 1), prepare: make(chan func(*tracee)), reaped: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The tracer is a thread, not a process. This one stays locked, so it ends with the goroutine, and no
		// other code runs on it while it is the child's parent.
		runtime.LockOSThread()
		t, err := spawn(c)
		if err != nil {
			started <- cannotRun(c.Argv[0], err)
			return
		}
		child.PID = t.pid
		started <- nil
		select {
		case prepare := <-child.prepare:
			prepare(t)
			(<-child.resume)(t)
		case resume := <-child.resume:
			resume(t)
		}
		t.detach()
		status := t.reap()
		c.Exited(status, t.status.Signal())
		close(child.reaped)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return child, nil
}

// Release lets the child run, and does not block. If loading is not nil, a held child stops at each system call of
// its loader for as long as loading, which is called on another goroutine, returns true. A library is thus seen
// mapped before any of its code has run.
func (c *Child) Release(loading func() bool) {
	c.resume <- func(t *tracee) {
		if loading != nil && t.stopped {
			t.stepLoader(loading)
		}
	}
}

// Abort kills the child and waits until it has been reaped.
func (c *Child) Abort() {
	c.resume <- func(t *tracee) {
		// Until it is reaped, the pid is no one else's, and a child can always be killed.
		_ = unix.Kill(t.pid, unix.SIGKILL)
	}
	<-c.reaped
}

// spawn forks and execs on the calling thread.
func spawn(c Command) (*tracee, error) {
	path, argv, relayed := relay(c)
	blocked := inherited().blocked
	traced := c.Hold || relayed || blocked != 0
	var pid int
	var err error
	priority.Usual(func() {
		pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{
			Env:   c.Env,
			Files: []uintptr{c.Files[0].Fd(), c.Files[1].Fd(), c.Files[2].Fd()},
			Sys:   &syscall.SysProcAttr{Ptrace: traced},
		})
	})
	runtime.KeepAlive(c.Files)
	if err != nil {
		return nil, explainExec(err, traced)
	}
	t := &tracee{pid: pid}
	if traced {
		t.awaitExec()
	}
	if relayed && t.stopped {
		t.resume(unix.PtraceCont, 0)
		t.awaitExec()
		if t.gone && t.status.Exited() {
			return nil, explainExec(unix.Errno(t.status.ExitStatus()), false)
		}
	}
	if t.gone {
		return nil, fmt.Errorf("it ended with status %d before its first instruction", t.reap())
	}
	if blocked != 0 {
		t.setMask(blocked)
	}
	return t, nil
}
