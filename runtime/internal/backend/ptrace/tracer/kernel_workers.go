package tracer

import (
	"fmt"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// io_uring and vhost add threads to a process that never leave the kernel. Such a worker accepts PTRACE_SEIZE and stops
// like any thread, but makes no system call and runs no call that is injected. It cannot hit a breakpoint, so the tracer
// leaves it alone.

// isKernelWorker reports whether a thread is one. Older kernels use the same flags for other things, so it must also block
// every signal that it can, as copy_process in kernel/fork.c arranges.
func isKernelWorker(tid int) bool {
	const ioWorker, userWorker = 0x10, 0x4000 // PF_IO_WORKER and PF_USER_WORKER
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stat", tid))
	flags, _ := strconv.ParseUint(string(statField(text, 9)), 10, 32)
	return flags&(ioWorker|userWorker) != 0 && procfs.Signals(tid, "SigBlk")|signalBit(unix.SIGKILL)|signalBit(unix.SIGSTOP) == math.MaxUint64
}
