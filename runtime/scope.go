package runtime

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"probescript/resolver"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/process"
	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/semaphore"
)

// track makes the tracker, if there is none.
func (t *Trace) track() error {
	if t.tracker != nil {
		return nil
	}
	if !procfs.IsOurs() {
		return errors.New("/proc does not show this PID namespace; mount one that does, as unshare --mount-proc would")
	}
	changes := semaphore.NewChanges()
	changed := func(pid int) {
		changes.Add(pid)
		t.noteChange(pid)
	}
	tracker, err := process.New(process.Config{Changed: changed, Emptied: t.wake, Escaped: t.noteEscape, Lost: t.noteLoss, Warn: t.warn})
	if err != nil {
		return fmt.Errorf("cannot watch processes: %w", err)
	}
	t.tracker, t.semaphores = tracker, semaphore.New(tracker, changes, t.warn)
	return nil
}

// join adds a running process to the scope.
func (t *Trace) join(pid int) error {
	process, exited := inspect(pid)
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
	if err := t.track(); err != nil {
		return err
	}
	t.scoped = true
	if _, err := os.Readlink(procfs.Dir(pid) + "/exe"); errors.Is(err, os.ErrPermission) {
		t.warn(fmt.Sprintf("this user may not see which files process %d runs; that takes root or CAP_SYS_PTRACE, "+
			"so use sudo, or give each TARGET as a path", pid))
	}
	return t.tracker.Follow(pid)
}

// inspect returns the process that an id belongs to, or 0, and whether that has exited. It asks a pidfd, since /proc
// shows a zombie, or nothing, while a thread that has called exec takes the leader's place.
func inspect(pid int) (process int, exited bool) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return procfs.ProcessOf(pid), false
	}
	defer unix.Close(fd)
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return pid, ready > 0
}

// narrow turns a trace of everyone into one of no process yet. Its probes wait again.
func (t *Trace) narrow() error {
	if err := t.track(); err != nil || t.scoped {
		return err
	}
	err := t.closeBackend()
	t.tracker.Narrow()
	t.scoped = true
	return err
}

// follow gives the back end the traced processes that are not among followed, and adds them there. A process may
// fork just before its turn, so it looks again, until all that are new were forked by those that it had followed.
func (t *Trace) follow(followed map[int]bool) error {
	const rounds, patience = 6, time.Second // It gives up when it is past both.
	if !t.scoped {
		return nil
	}
	settled := false
	for round, began := 0, time.Now(); !settled && (round < rounds || time.Since(began) < patience); round++ {
		settled = true
		for _, p := range t.tracker.Live() {
			if followed[p.PID] {
				t.tracker.Cover(p.PID) // The back end may have come by it in another way.
				continue
			}
			followed[p.PID], settled = true, settled && p.Covered && round > 0
			err := t.followOne(p.PID)
			if exited := procfs.Executable(p.PID) == ""; err != nil && (!exited || errors.Is(err, os.ErrPermission)) {
				return fmt.Errorf("cannot trace process %d: %w", p.PID, err)
			} else if err == nil && !exited {
				t.tracker.Cover(p.PID)
			}
		}
	}
	t.judgeScope(settled)
	return nil
}

func (t *Trace) followOne(pid int) error {
	if t.backendName == byPtrace {
		if err := ptrace.CheckLender(pid, t.tracker.Has); err != nil {
			return err
		}
	}
	return t.backend.Follow(pid)
}

// tracedPIDs returns the processes that are traced now.
func (t *Trace) tracedPIDs() (pids []int) {
	if !t.scoped {
		return procfs.Processes()
	}
	for _, p := range t.tracker.Live() {
		pids = append(pids, p.PID)
	}
	return pids
}

// Programs returns the executables and the mapped files of the traced processes that are alive. The executables
// are those of Config.PIDs and of the commands, or of their descendants when these have exited. The paths are
// good until Close.
func (t *Trace) Programs() resolver.Programs {
	if !t.scoped || t.closed {
		return resolver.Programs{}
	}
	var roots, others, loaded fileList
	var rootPIDs, otherPIDs []int
	for _, p := range t.tracker.Live() {
		program, mapped := t.tracker.Files(p.PID)
		started := slices.ContainsFunc(t.running, func(c *Process) bool { return c.PID == p.PID })
		if started || slices.Contains(t.config.PIDs, p.PID) {
			if program == nil && !t.programless[p.PID] {
				program, mapped = t.awaitProgram(p.PID)
			}
			roots.add(program)
			rootPIDs = append(rootPIDs, p.PID)
		} else {
			others.add(program)
			otherPIDs = append(otherPIDs, p.PID)
		}
		for _, f := range mapped {
			loaded.add(f)
		}
	}
	if roots == nil {
		roots, rootPIDs = others, otherPIDs
	}
	return resolver.Programs{Executables: roots, Loaded: loaded, Settings: settingsOf(rootPIDs)}
}

// awaitProgram returns the files of a process that showed no program, as one does in the middle of an exec.
func (t *Trace) awaitProgram(pid int) (program *process.File, mapped []*process.File) {
	for range 100 {
		time.Sleep(time.Millisecond)
		if program, mapped = t.tracker.Files(pid); program != nil {
			return program, mapped
		}
	}
	t.programless[pid] = true
	return nil, mapped
}

type fileList []resolver.File

func (l *fileList) add(f *process.File) {
	if f == nil {
		return
	}
	if file := fileAt(f, f.Path()); !slices.Contains(*l, file) {
		*l = append(*l, file)
	}
}
