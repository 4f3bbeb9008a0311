package process

import (
	"maps"
	"slices"

	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

// orphans tells whether descendants still run whose forks were not heard. /proc cannot, once their parent has exited.
type orphans struct {
	watches []exitWatch
	// unwatched says that some traced thread has no watch.
	unwatched bool
	// awaited says that only orphans were left at the last look.
	awaited bool
}

type exitWatch struct {
	*perf.ExitWatch
	command int
}

// watchExits watches processes that belong to a command.
func (o *orphans) watchExits(command int, pids ...int) {
	o.watches = slices.DeleteFunc(o.watches, func(t exitWatch) bool {
		slack := !t.Holds()
		if slack {
			t.Close()
		}
		return slack
	})
	watch, err := perf.NewExitWatch(pids)
	o.watches, o.unwatched = append(o.watches, exitWatch{watch, command}), o.unwatched || err != nil
}

func (o *orphans) close() {
	for _, t := range o.watches {
		t.Close()
	}
	o.watches = nil
}

// watchJoined watches the processes of Follow that are new.
func (t *Tracker) watchJoined() {
	var pids []int
	for _, p := range t.live {
		if p.command == 0 && !p.watched {
			pids, p.watched = append(pids, p.pid), true
		}
	}
	t.orphans.watchExits(0, pids...)
}

// hasOrphans reports whether a descendant of a command may be running unknown. It tells something only when the known
// ones have exited.
func (t *Tracker) hasOrphans(command int) bool {
	return (t.stream == nil || len(t.history.gaps) > 0) &&
		slices.ContainsFunc(t.orphans.watches, func(t exitWatch) bool { return isAmong(t.command, command) && t.Holds() })
}

// awaitOrphans tells when the last process to exit was an unknown one.
func (t *Tracker) awaitOrphans() {
	awaited := len(t.live) == 0 && t.hasOrphans(everyProcess)
	if len(t.live) == 0 && t.orphans.awaited && !awaited {
		t.config.Emptied()
	}
	t.orphans.awaited = awaited
}

// Claim traces a process that a back end found to be traced at a time, in case the record of its fork was lost.
func (t *Tracker) Claim(pid int, at uint64) {
	t.mu.Lock()
	known := t.history.images[pid] != nil
	t.mu.Unlock()
	if known {
		return
	}
	t.current(func() {
		if t.history.images[pid] != nil || beganAfter(pid, at) {
			return
		}
		if err := t.discover(pid, t.orphans.soleCommand()); err != nil {
			t.config.Warn(err.Error())
		}
		t.stale = t.stale || t.live[pid] != nil && !procfs.HasExited(t.live[pid].pidfd) // it may have descendants
	})
}

// soleCommand returns the command that every traced process descends from, or else 0.
func (o *orphans) soleCommand() int {
	commands := map[int]bool{}
	for _, t := range o.watches {
		if t.Holds() {
			commands[t.command] = true
		}
	}
	if len(commands) != 1 || o.unwatched {
		return 0
	}
	return slices.Collect(maps.Keys(commands))[0]
}
