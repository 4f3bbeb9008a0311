package semaphore

import (
	"sync"

	"probescript/internal/perf"
)

// Changes carries the pids that a tracker reports to a set, which must call the tracker and so cannot take them
// in its callback.
type Changes struct {
	ready chan struct{}

	mu        sync.Mutex
	listening bool
	pids      map[int]bool
	suspects  []suspect // oldest first
}

// NewChanges returns a Changes for one set.
func NewChanges() *Changes { return &Changes{ready: make(chan struct{}, 1), pids: map[int]bool{}} }

// Add notes a process that is new, or has mapped a file. It does not block.
func (c *Changes) Add(pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listening {
		return
	}
	c.pids[pid], c.suspects = true, append(c.suspects, suspect{pid, perf.Now()})
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

func (c *Changes) listen(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listening = on
}

func (c *Changes) take() map[int]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	pids := c.pids
	c.pids = map[int]bool{}
	return pids
}

func (c *Changes) hasSuspects() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.suspects) > 0
}

// takeSuspects returns the processes that were added up to a time.
func (c *Changes) takeSuspects(until uint64) map[int]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	pids := map[int]bool{}
	for ; len(c.suspects) > 0 && c.suspects[0].at <= until; c.suspects = c.suspects[1:] {
		pids[c.suspects[0].pid] = true
	}
	return pids
}
