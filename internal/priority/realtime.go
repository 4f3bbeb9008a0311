package priority

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Realtime locks the calling goroutine to its thread, and has that run before any ordinary one, where this user may, until it calls lower.
// It is for a goroutine that almost always sleeps.
func Realtime() (lower func()) {
	runtime.LockOSThread()
	usual, err := unix.SchedGetAttr(0, 0)
	if err != nil || unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) != nil {
		return runtime.UnlockOSThread
	}
	return func() {
		inverted, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // Raise may have changed it
		usual.Nice = int32(20 - inverted)
		if unix.SchedSetAttr(0, usual, 0) == nil { // or else the thread ends with the goroutine
			runtime.UnlockOSThread()
		}
	}
}
