package priority

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Realtime locks the calling goroutine to its thread, and keeps that on the nth of its CPUs, or on the last. There it runs before any
// ordinary thread, where this user may arrange that. It is for a goroutine that almost always sleeps, and that calls lower in the end.
func Realtime(nth int) (lower func()) {
	runtime.LockOSThread()
	var allowed, one unix.CPUSet
	usual, err := unix.SchedGetAttr(0, 0)
	if err != nil || unix.SchedGetaffinity(0, &allowed) != nil {
		return runtime.UnlockOSThread
	}
	for cpu, left := 0, min(nth+1, allowed.Count()); left > 0; cpu++ {
		if allowed.IsSet(cpu) {
			left--
			one.Zero()
			one.Set(cpu)
		}
	}
	_ = unix.SchedSetaffinity(0, &one) // it fails only if that CPU has just gone
	raised := unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) == nil
	return func() {
		inverted, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // Raise may have changed it
		usual.Nice = int32(20 - inverted)
		if (!raised || unix.SchedSetAttr(0, usual, 0) == nil) && unix.SchedSetaffinity(0, &allowed) == nil { // or else the thread ends with the goroutine
			runtime.UnlockOSThread()
		}
	}
}
