package bpf

import (
	"unsafe"

	"github.com/cilium/ebpf"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

// Waiting is a set of records for which processes have been stopped. It is in the kernel, so another process that has its descriptor
// can still read it after this one was killed.
type Waiting[Record compile.Remap | compile.Stop] struct{ hash *ebpf.Map }

// StopsOf returns the hits of plans with plan.Plan.Stops, for a back end of this package. The back end owns the set.
func StopsOf(b backend.Backend) (Waiting[compile.Stop], error) {
	hash, err := b.(*tracer).sharedMap(compile.Stops)
	return Waiting[compile.Stop]{hash}, err
}

// AdoptWaiting takes over a descriptor that came from FD, for the rest of this process's life.
func AdoptWaiting[Record compile.Remap | compile.Stop](fd int) (Waiting[Record], error) {
	hash, err := ebpf.NewMapFromFD(fd)
	return Waiting[Record]{hash}, err
}

// FD returns the descriptor of the set.
func (w Waiting[Record]) FD() int { return w.hash.FD() }

// Add says that a process is about to be stopped for a record.
func (w Waiting[Record]) Add(r Record) error { return w.hash.Put(unsafe.Pointer(&r), byte(1)) }

// Remove says that the process no longer waits for a record. One that is not in the set is no error.
func (w Waiting[Record]) Remove(r Record) { _ = w.hash.Delete(unsafe.Pointer(&r)) }

// All returns the records.
func (w Waiting[Record]) All() (all []Record) {
	var r Record
	var value byte
	for entries := w.hash.Iterate(); entries.Next(&r, &value); {
		all = append(all, r)
	}
	return all
}
