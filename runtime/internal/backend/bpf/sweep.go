package bpf

import (
	"errors"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/bpf/compile"
)

// The slots that a live process leaves behind are bounded by its stacks, since a later call at the same place
// replaces them. Those of a process that has exited are swept out.

const sweepInterval = 5 * time.Second

// sweepEvery sweeps the map of slots at an interval, until stop is called.
func sweepEvery(interval time.Duration, slots *ebpf.Map) (stop func()) {
	done := make(chan struct{})
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(interval):
				sweep(slots)
			}
		}
	})
	return func() {
		close(done)
		sweeper.Wait()
	}
}

// sweep deletes the slots of the processes that no longer exist. What it misses, the next sweep finds.
func sweep(slots *ebpf.Map) {
	const batch = 4096
	keys, values := make([]compile.SlotKey, batch), make([][compile.SlotValueSize]byte, batch)
	var cursor ebpf.MapBatchCursor
	for more := true; more; {
		n, err := slots.BatchLookup(&cursor, keys, values, nil)
		more = err == nil
		gone := map[int32]bool{}
		for _, key := range keys[:n] {
			if _, asked := gone[key.PID]; !asked {
				gone[key.PID] = errors.Is(unix.Kill(int(key.PID), 0), unix.ESRCH)
			}
			if gone[key.PID] {
				_ = slots.Delete(key) // it fails only if the slot is not there
			}
		}
	}
}
