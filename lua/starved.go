package lua

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// moment is a time, and for how long each of the process's threads had by then waited for a CPU.
type moment struct {
	at     time.Time
	waited map[string]time.Duration
}

// thisMoment has no waits if the kernel keeps none.
func thisMoment() moment {
	m := moment{time.Now(), map[string]time.Duration{}}
	threads, _ := filepath.Glob("/proc/self/task/*/schedstat") // only a malformed pattern fails
	for _, path := range threads {
		var ran, waited time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran, &waited)
		m.waited[path] = waited
	}
	return m
}

// unhinderedUntil returns the time between two moments, less the longest that a busy machine kept a thread waiting. Lua
// is not to blame for that.
func (m moment) unhinderedUntil(later moment) time.Duration {
	var longest time.Duration
	for thread, waited := range later.waited {
		longest = max(longest, waited-m.waited[thread])
	}
	return later.at.Sub(m.at) - longest
}
