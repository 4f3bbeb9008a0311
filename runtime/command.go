package runtime

import (
	"errors"
	"os"
	"syscall"

	"probescript/internal/perf"
	"probescript/resolver"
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
	if t.phase >= stopped {
		return nil, errStopped
	}
	defer t.notes.tell()
	file, err := c.Executable()
	if err != nil {
		return nil, err
	}
	if err := t.narrow(); err != nil {
		return nil, err
	}
	t.scope.commands.expect(file)
	if err := t.placer.giveUpReturnProbes(nil); err != nil {
		return nil, err
	}
	if err := t.Live(); err != nil {
		return nil, err
	}
	t.lateFiles.lookAhead(file)
	if err := t.placer.checkCommandMoves(file); err != nil {
		return nil, err
	}
	p := &Process{trace: t, exited: make(chan struct{})}
	if err := t.scope.start(c, file.Path, p); err != nil {
		return nil, err
	}
	if t.phase == drained {
		t.phase = live
	}
	return p, nil
}

// narrow turns a trace of everyone into one of no process yet. Its probes wait again.
func (t *Trace) narrow() error {
	if len(t.table.probes) > 0 && t.scope.tracker == nil && !t.opener.backend.isOpen() { // the first perf event waits for the kernel
		t.opener.prepare(t.table.probes)
	}
	if err := t.scope.track(); err != nil {
		return errors.Join(err, t.opener.dropGuard())
	}
	if t.scope.limited {
		return nil
	}
	err := t.placer.closeBackend()
	t.scope.tracker.Narrow()
	t.scope.limited = true
	return err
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
		t.collector.sync()
		p.last = t.queue.Pushed()
	}
	if t.queue.Popped() < p.last && t.phase != closed {
		return 0, false
	}
	t.collector.merge(p.synced)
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
	s := p.trace.scope
	s.commands.terminating.Store(true)
	defer s.commands.terminating.Store(false)
	return s.tracker.TerminateCommand(p.PID, grace)
}
