package semaphore

import "sync"

// Changes carries the pids that a tracker reports to a set, which must call the tracker and so cannot take them
// in its callback.
type Changes struct {
	ready chan struct{}

	mu        sync.Mutex
	listening bool
	pids      map[int]bool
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
	c.pids[pid] = true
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
