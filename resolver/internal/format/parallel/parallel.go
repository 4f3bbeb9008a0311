// Package parallel spreads the reading of memory-mapped files over all processors. [Each] passes a SIGBUS in any worker on
// to the caller, which can recover from it. [Ahead] leaves it to whoever needs the result.
package parallel

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Each does work for each item, and waits. A panic of the work, such as the fault of reading a mapped file that has
// been cut short, comes out on the caller's goroutine.
func Each[T any](items []T, work func(T)) {
	var next atomic.Int64
	var failure atomic.Pointer[any]
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			debug.SetPanicOnFault(true)
			defer func() {
				if cause := recover(); cause != nil {
					failure.Store(&cause)
				}
			}()
			for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
				work(items[i-1])
			}
		})
	}
	workers.Wait()
	if cause := failure.Load(); cause != nil {
		panic(*cause)
	}
}
