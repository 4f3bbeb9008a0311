package perf

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"time"
)

// EachThreadAndHeir is [EachThread] for events that no task may lack. A task that is half created at its parent's turn has inherited
// nothing, and is not in /proc yet, so it also waits for those. It fails if one takes too long.
func EachThreadAndHeir(pids func() []int, open func(tid int) error) error {
	return eachThread(pids, open, awaitCreations)
}

// awaitCreations returns once each of some threads has finished the task that it was creating, if any. The kernel copies a parent's
// events early in copy_process (kernel/fork.c), and makes the child visible at its end.
//
// Only root may read a thread's kernel stack, and that of a thread on a CPU is empty. Such a thread gets a moment in which to finish,
// or else to leave its CPU.
func awaitCreations(tids []int) error {
	const moment, patience = time.Millisecond, 2 * time.Second
	began := time.Now()
	for first := true; ; first = false {
		tids = slices.DeleteFunc(tids, func(tid int) bool {
			stack, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stack", tid))
			return err != nil || !bytes.Contains(stack, []byte(" copy_process")) && (len(stack) > 0 || !first)
		})
		if len(tids) == 0 {
			return nil
		}
		if !first && time.Since(began) > patience {
			return fmt.Errorf("thread %d is stuck in creating another, which would lack the probe", tids[0])
		}
		time.Sleep(moment)
	}
}
