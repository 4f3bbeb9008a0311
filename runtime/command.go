package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"probescript/internal/perf"
	"probescript/resolver"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/launch"
)

// Command is a program to start.
type Command struct {
	// Argv[0] is looked up in PATH unless it has a slash.
	Argv []string
	// Stdin, Stdout and Stderr are those of this process where they are nil.
	Stdin, Stdout, Stderr *os.File
	// User, unless it is nil, is who runs it.
	User *User
}

// Executable returns the file that the command would run, for resolving probes before it is started.
func (c Command) Executable() (resolver.File, error) {
	if len(c.Argv) == 0 {
		return resolver.File{}, errors.New("the command is empty")
	}
	path, err := launch.Find(c.Argv[0])
	return resolver.File{Name: path, Path: path}, err
}

// Process is a command that was started.
type Process struct {
	PID int

	trace  *Trace
	exited chan struct{}
	status int            // set before exited is closed
	signal syscall.Signal // likewise
	// synced is when it was first seen to have exited, and last counts the hits that had been queued then.
	synced, last uint64
}

// Start makes the trace live, and starts a command with the probes in place before its first instruction.
func (t *Trace) Start(c Command) (*Process, error) {
	if t.stopped {
		return nil, errStopped
	}
	defer t.tell()
	file, err := c.Executable()
	if err != nil {
		return nil, err
	}
	if err := t.narrow(); err != nil {
		return nil, err
	}
	if info, err := os.Stat(file.Path); err == nil && !slices.ContainsFunc(t.commands, func(c os.FileInfo) bool { return os.SameFile(c, info) }) {
		t.commands = append(t.commands, info)
	}
	if err := t.leaveTrampolines(nil); err != nil {
		return nil, err
	}
	if err := t.Live(); err != nil {
		return nil, err
	}
	t.lookAhead(file)
	if err := t.checkCommandMoves(file); err != nil {
		return nil, err
	}
	p := &Process{trace: t, exited: make(chan struct{})}
	credential, env := c.User.identity()
	child, err := t.launch(launch.Command{
		Credential: credential, Env: env,
		Path: file.Path, Argv: c.Argv, Hold: t.backend != nil, Traceable: t.backendName == byPtrace || os.Geteuid() != 0,
		Files: [3]*os.File{cmp.Or(c.Stdin, os.Stdin), cmp.Or(c.Stdout, os.Stdout), cmp.Or(c.Stderr, os.Stderr)},
		Exited: func(status int, signal syscall.Signal) {
			p.status = status
			if sent := t.terminating.Load() && (signal == syscall.SIGTERM || signal == syscall.SIGKILL); signal > 0 && !sent {
				p.signal = signal
			}
			close(p.exited)
			t.wake()
		},
	})
	if err != nil {
		return nil, err
	}
	p.PID = child.PID
	t.running, t.drained = append(t.running, p), false
	if t.semaphores.Visit(p.PID) {
		child.Release(func() bool { return t.semaphores.Visit(p.PID) })
	} else {
		child.Release(nil)
	}
	return p, nil
}

// launch starts a command and brings it into the scope.
func (t *Trace) launch(c launch.Command) (child *launch.Child, err error) {
	if t.backend != nil && t.backendName == byPtrace {
		if err := ptrace.CheckCommand(c.Path); err != nil {
			return nil, err
		}
	}
	t.owner.set(t.tracker)
	err = t.tracker.Own(func() (int, error) {
		if child, err = launch.Start(c); err != nil {
			return 0, err
		}
		return child.PID, nil
	})
	if err == nil && t.backend != nil {
		follow := func() error { return t.backend.Follow(child.PID) }
		if t.backendName == byPtrace {
			err = child.HandOver(follow)
		} else {
			err = follow()
		}
		if err != nil {
			err = fmt.Errorf("cannot trace %q: %w", c.Argv[0], err)
		}
	}
	if err != nil && child != nil {
		child.Abort()
	}
	return child, err
}

// Status returns the exit status, which is 128 plus the signal for a process that was killed. It is known once the
// process has exited and the events from before that have been taken, or after Close.
func (p *Process) Status() (status int, known bool) {
	select {
	case <-p.exited:
	default:
		return 0, false
	}
	t := p.trace
	if p.synced == 0 {
		p.synced = perf.Now()
		t.sync()
		p.last = t.queue.Pushed()
	}
	if t.queue.Popped() < p.last && !t.closed {
		return 0, false
	}
	t.merge(p.synced)
	return p.status, true
}

// Signal returns the signal that killed the command, once its Status is known. It is 0 for a command that exited, and
// for one that the trace terminated.
func (p *Process) Signal() syscall.Signal {
	if _, known := p.Status(); !known {
		return 0
	}
	return p.signal
}

// Terminate ends the command and its descendants, as Close does those of all commands, and leaves the trace as it is.
// It blocks until they have exited, or names those that SIGKILL did not end. It must not be called after Close.
func (p *Process) Terminate() error {
	p.trace.terminating.Store(true)
	defer p.trace.terminating.Store(false)
	return p.trace.tracker.TerminateCommand(p.PID, grace)
}

// settle forgets the commands whose status is known.
func (t *Trace) settle() {
	t.running = slices.DeleteFunc(t.running, func(p *Process) bool {
		_, known := p.Status()
		return known
	})
}
