package backend

import "probescript/internal/addr"

// Unwinder is a Backend that can unwind stacks at the hit, and so make Stack captures that are plan.Unwound.
type Unwinder interface {
	// AllowUnwinding lets it. That comes before any Attach. Likely has the paths of files that stacks may well lead through in
	// processes that cannot wait for their tables, the likeliest first.
	AllowUnwinding(find FileFinder, likely []string)
}

// FileFinder returns a path to the file that a process had mapped at an address, at a time on the clock of perf.Now, and its
// name for messages; or "". Any goroutine may call it, also while the back end is being closed.
type FileFinder func(pid int, at addr.Runtime, time uint64) (path, name string)
