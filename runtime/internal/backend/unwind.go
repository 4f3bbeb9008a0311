package backend

import "probescript/internal/addr"

// Unwinder is a Backend that can unwind stacks at the hit, and so make Stack captures that are plan.Unwound.
type Unwinder interface {
	// FindFilesWith lets it. That comes before any Attach.
	FindFilesWith(FileFinder)
}

// FileFinder returns a path to the file that a process had mapped at an address, at a time on the clock of perf.Now; or "".
// Any goroutine may call it, also while the back end is being closed.
type FileFinder func(pid int, at addr.Runtime, time uint64) string
