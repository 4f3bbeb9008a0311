package lua

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// runDelaySample has the run delay of each thread of this process at one time: how long it has waited for a CPU so far.
// The kernel gives that in schedstat (Documentation/scheduler/sched-stats.rst).
type runDelaySample struct {
	at     time.Time
	waited map[string]time.Duration
}

// sampleRunDelay gives delays of 0 if the kernel does not record them.
func sampleRunDelay() runDelaySample {
	m := runDelaySample{time.Now(), map[string]time.Duration{}}
	threads, _ := filepath.Glob("/proc/self/task/*/schedstat") // only a malformed pattern fails
	for _, path := range threads {
		var ran, waited time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran, &waited)
		m.waited[path] = waited
	}
	return m
}

// elapsedWithoutDelay returns the time between two samples, less the longest that any thread waited for a CPU. A busy
// machine must not use up a script's grace period.
func (m runDelaySample) elapsedWithoutDelay(later runDelaySample) time.Duration {
	var longest time.Duration
	for thread, waited := range later.waited {
		longest = max(longest, waited-m.waited[thread])
	}
	return later.at.Sub(m.at) - longest
}
