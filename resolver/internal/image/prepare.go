package image

import (
	"runtime"
	"sync"
	"sync/atomic"

	"probescript/internal/cpu"
)

// Prepare reads the lines, the inlined calls and the instructions of functions on all CPUs at once, ahead of their use.
func Prepare(funcs []*Func) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(funcs)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(funcs)); i = next.Add(1) - 1 {
				// Only DWARF and x86 code are read without touching the Image's own state.
				if fn := funcs[i]; fn.DIE.Valid() && (fn.Image.CPU == cpu.AMD64 || fn.Image.CPU == cpu.I386) {
					fn.Rows()
					fn.Inlined()
					_, _ = fn.Graph() // its user gets the error
				}
			}
		})
	}
	workers.Wait()
}
