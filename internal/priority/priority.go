// Package priority lets the tracer keep up with the threads that it traces. The scheduler shares the CPUs by thread, so
// a few hundred busy ones would leave the tracer too little time to empty the kernel's buffers.
package priority

import (
	"os"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// highest is the nice value that weighs as much as 87 ordinary threads.
const highest = -20

// procsOnOneCPU is the GOMAXPROCS on a machine with one CPU.
const procsOnOneCPU = 4

var state struct {
	sync.Mutex
	raised int // how many calls of Raise are in force
	usual  int // the nice value before the first
	// widened says that GOMAXPROCS was 1 before the first.
	widened bool
}

// Raise gives all the threads of this process the highest priority, where this user may, until lower is called. It is not
// enough to raise a reader alone, since Go's threads wait for each other.
func Raise() (lower func()) {
	state.Lock()
	defer state.Unlock()
	if state.raised++; state.raised == 1 {
		inverted, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // it cannot fail for the caller
		state.usual = 20 - inverted
		setAll(highest)
		// A goroutine that waits in a system call keeps its P for up to 10 ms. If there is only one, the reader
		// waits for it, and meanwhile the traced threads fill the buffers.
		if runtime.GOMAXPROCS(0) == 1 {
			runtime.GOMAXPROCS(procsOnOneCPU)
			state.widened = true
		}
	}
	return sync.OnceFunc(func() {
		state.Lock()
		defer state.Unlock()
		if state.raised--; state.raised == 0 {
			setAll(state.usual)
			if state.widened {
				runtime.GOMAXPROCS(1)
				state.widened = false
			}
		}
	})
}

// Usual calls fork with the calling thread at the priority that it had before Raise, so that a child inherits that.
func Usual(fork func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	state.Lock()
	defer state.Unlock()
	if state.raised > 0 {
		set(0, state.usual)
		defer set(0, highest)
	}
	fork()
}

// setAll looks twice, for a thread that was started by one whose turn had not come.
func setAll(nice int) {
	for range 2 {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if tid, err := strconv.Atoi(thread.Name()); err == nil && unix.Tgkill(os.Getpid(), tid, 0) == nil {
				set(tid, nice)
			}
		}
	}
}

func set(tid, nice int) { _ = unix.Setpriority(unix.PRIO_PROCESS, tid, nice) } // it takes CAP_SYS_NICE to go up
