package resolver

import (
	"errors"
	"runtime/debug"
)

// lockAndCatchSIGBUS locks the Resolver, and returns a function for the caller to defer, which unlocks it. Every
// exported method begins so.
//
// Large files are mapped, and reading a mapping whose file has been truncated raises SIGBUS. The deferred function
// turns that fault into an error in err, and forgets the open files so that the next query opens them again.
func (r *Resolver) lockAndCatchSIGBUS(err *error) func() {
	r.mu.Lock()
	before := debug.SetPanicOnFault(true)
	return func() {
		defer r.mu.Unlock()
		defer r.releaseWhenIdle()
		debug.SetPanicOnFault(before)
		cause := recover()
		if _, isFault := cause.(interface{ Addr() uintptr }); isFault {
			clear(r.kernels)
			r.opened, *err = nil, errors.New("the target or its debug file was cut short while it was being read; try again once it is whole")
		} else if cause != nil {
			panic(cause)
		}
	}
}
