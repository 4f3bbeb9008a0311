package perf

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Now returns the time on the clock of all records, and of BPF programs: CLOCK_MONOTONIC of the initial time namespace,
// in nanoseconds.
func Now() uint64 {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // fails only for an unknown clock
	return uint64(ts.Nano() - namespaceOffset())
}

// namespaceOffset is how far this process's CLOCK_MONOTONIC runs ahead of the kernel's (time_namespaces(7)). The file
// describes the namespace of its children, which is its own too, or it could not have started threads.
var namespaceOffset = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/self/timens_offsets") // a kernel without it has no time namespaces
	var clock string
	var seconds, nanoseconds int64
	_, _ = fmt.Sscan(string(text), &clock, &seconds, &nanoseconds) // the monotonic clock comes first
	return seconds*1e9 + nanoseconds
})
