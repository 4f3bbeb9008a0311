package resolver

import (
	"errors"
	"runtime/debug"

	"probescript/internal/fdpath"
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
		*err = r.withNames(*err)
	}
}

// reworded is an error with another text.
type reworded struct {
	error
	text string
}

func (e reworded) Error() string { return e.text }

func (e reworded) Unwrap() error { return e.error }

// withNames makes an error call the files that are read through descriptors as their processes do.
func (r *Resolver) withNames(err error) error {
	if err == nil {
		return nil
	}
	if text := r.named(err.Error()); text != err.Error() {
		return reworded{err, text}
	}
	return err
}

// named does the same for any text.
func (r *Resolver) named(text string) string {
	return fdpath.Rename(text, func(path string) string {
		for _, f := range r.opened {
			if f.image.Path == path {
				return f.file.Name
			}
		}
		return path
	})
}

// nameAll does the same for all that a result says.
func (r *Resolver) nameAll(result *Result) {
	for i, warning := range result.Warnings {
		result.Warnings[i] = r.named(warning)
	}
	for i := range result.Sites {
		result.Sites[i].Why = r.named(result.Sites[i].Why)
		for n, doubt := range result.Sites[i].Doubts {
			result.Sites[i].Doubts[n] = r.named(doubt)
		}
	}
}

// withName is withNames for a file that could not be opened.
func withName(err error, path, name string) error {
	return reworded{err, fdpath.Rename(err.Error(), func(other string) string {
		if other == path {
			return name
		}
		return other
	})}
}
