package runtime

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"probescript/resolver"
	"probescript/runtime/internal/launch"
	"probescript/runtime/internal/process"
)

// grace is how long a command has between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// commands are those that a trace has started.
type commands struct {
	// programs are their files, each once.
	programs []os.FileInfo
	// running are those whose status is not known yet.
	running []*Process
	// terminating says that no events are taken until a command has exited, so that it must not wait for room.
	terminating atomic.Bool

	// mu is held during a halt, so that no command gets SIGTERM twice. Through tracker a halt reaches the commands,
	// between their start and close; it is nil at other times.
	mu      sync.Mutex
	tracker *process.Tracker
}

// expect notes the program of a command that is about to start.
func (c *commands) expect(program resolver.File) {
	info, err := os.Stat(program.Path)
	if err == nil && !slices.ContainsFunc(c.programs, func(other os.FileInfo) bool { return os.SameFile(other, info) }) {
		c.programs = append(c.programs, info)
	}
}

// runsOnly reports whether every command so far is the program at a path. Another could run that with more libraries.
func (c *commands) runsOnly(path string) bool {
	program, err := os.Stat(path)
	return err == nil && !slices.ContainsFunc(c.programs, func(other os.FileInfo) bool { return !os.SameFile(other, program) })
}

func (c *commands) setTracker(tracker *process.Tracker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracker = tracker
}

// halt terminates them. Any goroutine may call it.
func (c *commands) halt() {
	c.terminating.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tracker != nil {
		_ = c.tracker.Terminate(grace) // close names the survivors
	}
}

// close terminates them, and waits for their statuses. The error names those that SIGKILL did not end.
func (c *commands) close(tracker *process.Tracker) error {
	c.setTracker(nil)
	c.terminating.Store(true)
	if survivors := tracker.Terminate(grace); survivors != nil {
		return survivors
	}
	for _, p := range c.running {
		<-p.exited
	}
	return nil
}

// start runs the program of a command as the process p, within the scope.
func (s *scope) start(c Command, path string, p *Process) error {
	credential, env := c.User.identity()
	child, err := s.launch(launch.Command{
		Credential: credential, Env: env,
		Path: path, Argv: c.Argv, Hold: s.backend.isOpen(), Traceable: s.backend.driver.Ptraces || os.Geteuid() != 0,
		Files: [3]*os.File{cmp.Or(c.Stdin, os.Stdin), cmp.Or(c.Stdout, os.Stdout), cmp.Or(c.Stderr, os.Stderr)},
		Exited: func(status int, signal syscall.Signal) {
			p.status = status
			sent := s.commands.terminating.Load() && (signal == syscall.SIGTERM || signal == syscall.SIGKILL)
			if signal > 0 && !sent {
				p.signal = signal
			}
			close(p.exited)
			s.notes.wake()
		},
	})
	if err != nil {
		return err
	}
	p.PID, s.commands.running = child.PID, append(s.commands.running, p)
	if s.semaphores.Visit(p.PID) {
		child.Release(func() bool { return s.semaphores.Visit(p.PID) })
	} else {
		child.Release(nil)
	}
	return nil
}

// launch starts a command, and has the back end follow it.
func (s *scope) launch(c launch.Command) (child *launch.Child, err error) {
	if check := s.backend.driver.CheckCommand; s.backend.isOpen() && check != nil {
		if err := check(c.Path); err != nil {
			return nil, err
		}
	}
	s.commands.setTracker(s.tracker)
	err = s.tracker.Own(func() (int, error) {
		if child, err = launch.Start(c); err != nil {
			return 0, err
		}
		return child.PID, nil
	})
	if err == nil && s.backend.isOpen() {
		follow := func() error { return s.backend.follow(child.PID) }
		if s.backend.driver.Ptraces {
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
