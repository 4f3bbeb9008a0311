package semaphore

import (
	"slices"
	"time"

	"probescript/internal/perf"
)

// heldTime is how long a process that is held may take from mapping a file's code to the Visit that raises its word.
const heldTime = uint64(time.Second)

// suspect is a process that had mapped some file by a time.
type suspect struct {
	pid int
	at  uint64
}

// Judge tells the users of each semaphore whose file a process has mapped while it ran, and so before the word could be
// raised. Unless all have exited, it leaves those of the last moment for a later call.
func (s *Set) Judge() {
	if s.changes.hasSuspects() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.judge(s.tracker.Empty())
	}
}

func (s *Set) judge(all bool) {
	until := perf.Now()
	if !all {
		until -= heldTime
	}
	for pid := range s.changes.takeSuspects(until) {
		for _, w := range s.wanted {
			isLate := func(at uint64) bool { return w.since < at && at <= until && !w.timely[at] }
			if !slices.ContainsFunc(s.tracker.TimesMapped(pid, w.file.Inode), isLate) {
				continue
			}
			for late := range w.users {
				(*late)()
			}
		}
	}
}
