package lua

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// moment is a time, and for how long the process's threads had by then run, and waited for a CPU.
type moment struct {
	at          time.Time
	ran, waited time.Duration
}

// thisMoment has no durations if the kernel keeps none.
func thisMoment() moment {
	m := moment{at: time.Now()}
	threads, _ := filepath.Glob("/proc/self/task/*/schedstat") // only a malformed pattern fails
	for _, path := range threads {
		var ran, waited time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran, &waited)
		m.ran, m.waited = m.ran+ran, m.waited+waited
	}
	return m
}

// starvedUntil reports that the process hardly ran between two moments, and not because it slept: a busy machine
// kept it waiting. Its Lua is then not to blame for taking long.
func (m moment) starvedUntil(later moment) bool {
	span := later.at.Sub(m.at)
	return later.ran-m.ran < span/10 && later.waited-m.waited > span/2
}
