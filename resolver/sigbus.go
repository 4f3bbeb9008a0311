package resolver

import (
	"errors"
	"runtime/debug"
)

// survive turns the fault of reading a mapped file that has been cut short into an error, and forgets the open files.
// An entry point defers what it returns, and has the Resolver to itself until then.
func (r *Resolver) survive(err *error) func() {
	r.mu.Lock()
	before := debug.SetPanicOnFault(true)
	return func() {
		defer r.mu.Unlock()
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
