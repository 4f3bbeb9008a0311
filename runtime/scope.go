package runtime

import (
	"errors"
	"fmt"
	"os"
	"time"

	"probescript/runtime/internal/process"
	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/semaphore"
)

// scope is the processes that are traced.
type scope struct {
	notes    *notes
	table    *table
	backend  *lockedBackend
	mappings *mappings

	// limited says that there are PIDs or a command. Otherwise every process is traced.
	limited bool
	// joined are the processes of Config.PIDs.
	joined   []int
	commands commands
	// tracker is nil until a process must be known, and semaphores is made with it.
	tracker    *process.Tracker
	semaphores *semaphore.Set
	// programless has the processes whose programs were awaited in vain.
	programless map[int]bool
	escapes     escapes
}

// track makes the tracker, if there is none.
func (s *scope) track() error {
	if s.tracker != nil {
		return nil
	}
	if !procfs.IsOurs() {
		return errors.New("/proc does not show this PID namespace; mount one that does, as unshare --mount-proc would")
	}
	changes := semaphore.NewChanges()
	changed := func(pid int) {
		changes.Add(pid)
		s.mappings.noteChange(pid)
	}
	tracker, err := process.New(process.Config{Changed: changed, Emptied: s.notes.wake, Escaped: s.noteEscape, Lost: s.noteLoss, Warn: s.notes.warn})
	if err != nil {
		return fmt.Errorf("cannot watch processes: %w", err)
	}
	s.tracker, s.semaphores = tracker, semaphore.New(tracker, changes, s.notes.warn)
	return nil
}

// join adds a running process to the scope.
func (s *scope) join(pid int) error {
	process, exited := procfs.Inspect(pid)
	switch {
	case process == 0:
		return fmt.Errorf("there is no process %d; ps or pgrep shows those that run", pid)
	case process == os.Getpid():
		return fmt.Errorf("%d is the tracer itself, which cannot be traced; give another process", pid)
	case exited:
		return fmt.Errorf("process %d has exited; ps or pgrep shows those that run", pid)
	case process != pid:
		return fmt.Errorf("%d is a thread of process %d; give that, and all its threads are traced", pid, process)
	}
	if err := s.track(); err != nil {
		return err
	}
	s.limited, s.joined = true, append(s.joined, pid)
	if _, err := os.Readlink(procfs.Dir(pid) + "/exe"); errors.Is(err, os.ErrPermission) {
		s.notes.warn(fmt.Sprintf("this user may not see which files process %d runs; that takes root or CAP_SYS_PTRACE, "+
			"so use sudo, or give each TARGET as a path", pid))
	}
	return s.tracker.Follow(pid)
}

// follow gives the back end the traced processes that are not among followed, and adds them there. A process may
// fork just before its turn, so it looks again, until all that are new were forked by those that it had followed.
func (s *scope) follow(followed map[int]bool) error {
	const rounds, patience = 6, time.Second // It gives up when it is past both.
	if !s.limited {
		return nil
	}
	settled := false
	for round, began := 0, time.Now(); !settled && (round < rounds || time.Since(began) < patience); round++ {
		settled = true
		for _, p := range s.tracker.Live() {
			if followed[p.PID] {
				s.tracker.Cover(p.PID) // The back end may have come by it in another way.
				continue
			}
			followed[p.PID], settled = true, settled && p.Covered && round > 0
			err := s.followOne(p.PID)
			if exited := procfs.Executable(p.PID) == ""; err != nil && (!exited || errors.Is(err, os.ErrPermission)) {
				return fmt.Errorf("cannot trace process %d: %w", p.PID, err)
			} else if err == nil && !exited {
				s.tracker.Cover(p.PID)
			}
		}
	}
	s.judge(settled)
	return nil
}

func (s *scope) followOne(pid int) error {
	if check := s.backend.driver.CheckProcess; check != nil {
		if err := check(pid, s.tracker.Has); err != nil {
			return err
		}
	}
	return s.backend.follow(pid)
}

// pids returns the processes that are traced now.
func (s *scope) pids() (pids []int) {
	if !s.limited {
		return procfs.Processes()
	}
	for _, p := range s.tracker.Live() {
		pids = append(pids, p.PID)
	}
	return pids
}

// trackAll makes sure that the tracker hears of every traced process, also where the scope is not limited.
func (s *scope) trackAll() error {
	err := s.track()
	if err == nil && !s.limited {
		s.tracker.FollowEveryone()
	}
	return err
}

// isOver reports whether the scope is limited, and all its processes have exited.
func (s *scope) isOver() bool { return s.limited && s.tracker.Empty() && len(s.commands.running) == 0 }

// close terminates the commands, and stops watching.
func (s *scope) close() error {
	if s.tracker == nil {
		return nil
	}
	return errors.Join(s.commands.close(s.tracker), s.semaphores.Close(), s.tracker.Close())
}
