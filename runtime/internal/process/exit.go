package process

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// pollMillis is how often /proc is read when there are no side-band records, and how soon after some were lost.
const pollMillis = 100

// awaitExit returns a descriptor that is readable once the process has exited, and adds it to the epoll set.
func (t *Tracker) awaitExit(pid int, key int32) (int, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		// It has been reaped, but the records of its own forks are still to come. So it leaves as the others do.
		fd, err = unix.Eventfd(1, unix.EFD_CLOEXEC)
	}
	if err != nil {
		return 0, os.NewSyscallError("pidfd_open", err)
	}
	return fd, t.await(fd, key)
}

// await adds fd to the epoll set, or closes it.
func (t *Tracker) await(fd int, key int32) error {
	if err := unix.EpollCtl(t.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: key}); err != nil {
		return errors.Join(os.NewSyscallError("epoll_ctl", err), unix.Close(fd))
	}
	return nil
}

// watch retires the processes that exit. It sees an exit first, and then catches up with the records, so it knows
// a process's children before it forgets the process.
func (t *Tracker) watch() {
	events := make([]unix.EpollEvent, 256)
	for {
		n, _ := unix.EpollWait(t.epoll, events, pollMillis) // it fails only with EINTR
		ready := events[:max(n, 0)]
		if slices.ContainsFunc(ready, func(e unix.EpollEvent) bool { return e.Fd == 0 }) {
			return
		}
		t.caughtUp(false, func() {
			for _, e := range ready {
				if p := t.byKey[e.Fd]; p != nil {
					t.retire(p)
				}
			}
			t.awaitOrphans()
		})
		t.completeAll()
	}
}

// Terminate ends the processes of Own: with SIGTERM, and after the grace with SIGKILL. It returns when they have
// exited, or names those that outlived a second grace. What they start in order to clean up is left to run
// until the SIGKILL.
func (t *Tracker) Terminate(grace time.Duration) error {
	return t.TerminateCommand(everyCommand, grace)
}

// These stand for several commands: all, and all with the processes of Follow, whose command is 0.
const everyCommand, everyProcess = -1, -2

func isAmong(command, wanted int) bool {
	return command == wanted || wanted == everyProcess || wanted == everyCommand && command != 0
}

// TerminateCommand is Terminate for one process of Own, which may have exited, and its descendants.
func (t *Tracker) TerminateCommand(pid int, grace time.Duration) error {
	t.signalOwned(pid, unix.SIGTERM)
	left := t.signalOwned(pid, unix.SIGCONT)
	for _, signal := range []unix.Signal{0, unix.SIGKILL} {
		for deadline := time.Now().Add(grace); len(left) > 0 && time.Now().Before(deadline); {
			time.Sleep(2 * time.Millisecond)
			left = t.signalOwned(pid, signal)
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("processes %v of the command are still running after SIGKILL", left)
	}
	t.current(func() {
		if t.hasOrphans(pid) {
			t.config.Warn("an orphaned descendant of the command is left running, since its fork was not seen and so its pid is not known")
		}
	})
	return nil
}

// signalOwned sends a signal to the processes of a command, and returns their pids.
func (t *Tracker) signalOwned(command int, signal unix.Signal) (pids []int) {
	t.current(func() {
		for _, p := range t.live {
			if isAmong(p.command, command) {
				_ = unix.PidfdSendSignal(p.pidfd, signal, nil, 0) // If it did not work, the process is still there next time.
				pids = append(pids, p.pid)
			}
		}
	})
	return pids
}
