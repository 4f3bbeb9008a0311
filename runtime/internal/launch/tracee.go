package launch

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// tracee is a child, as the thread that forked it sees it. A ptrace request on a stopped child fails only if
// the child was killed meanwhile, and the next wait reports that (ptrace(2), "Death under ptrace").
type tracee struct {
	pid     int
	status  unix.WaitStatus
	stopped bool        // in a ptrace stop
	pending unix.Signal // the signal that it stopped to receive
	gone    bool        // reaped
}

const (
	// syscallStop is the stop signal of a system call under PTRACE_O_TRACESYSGOOD.
	syscallStop = unix.SIGTRAP | 0x80
	// maxLoaderStops ends the stepping of a program whose loader is also its C library, as musl's is.
	maxLoaderStops = 100000
)

func (t *tracee) wait() {
	_, err := unix.Wait4(t.pid, &t.status, 0, nil)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(t.pid, &t.status, 0, nil)
	}
	if err != nil {
		// Other code in this process has reaped it, and its status is lost.
		t.status = 255 << 8
	}
	t.stopped = t.status.Stopped()
	t.gone = !t.stopped
}

func (t *tracee) resume(request func(pid, signal int) error, deliver unix.Signal) {
	_ = request(t.pid, int(deliver))
	t.stopped = false
}

// awaitExec waits for the SIGTRAP that follows an exec, and passes other signals on.
func (t *tracee) awaitExec() {
	for t.wait(); t.stopped && t.status.StopSignal() != unix.SIGTRAP; t.wait() {
		t.resume(unix.PtraceCont, t.status.StopSignal())
	}
}

// stepLoader runs a child that is held at its exec from one system call to the next, while these are the loader's
// and loading returns true. A signal ends that early, so that it is delivered to an untraced process.
func (t *tracee) stepLoader(loading func() bool) {
	regions, _ := procfs.Maps(t.pid)
	start := t.pc()
	i := slices.IndexFunc(regions, func(r procfs.Region) bool { return r.Contains(start) })
	if i < 0 || regions[i].Name == procfs.Executable(t.pid) {
		return // It has no loader.
	}
	_ = unix.PtraceSetOptions(t.pid, unix.PTRACE_O_TRACESYSGOOD)
	for range maxLoaderStops {
		if !loading() || !regions[i].Contains(t.pc()) {
			return
		}
		t.resume(unix.PtraceSyscall, 0)
		if t.wait(); t.gone {
			return
		}
		if signal := t.status.StopSignal(); signal != syscallStop {
			t.pending = signal
			return
		}
	}
}

// pc returns the program counter of a stopped child, or 0.
func (t *tracee) pc() addr.Runtime {
	var info struct { // the start of struct ptrace_syscall_info
		_  [8]byte
		pc addr.Runtime
	}
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(t.pid),
		unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return info.pc
}

// setMask sets the signals that a stopped child blocks.
func (t *tracee) setMask(blocked signalSet) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETSIGMASK, uintptr(t.pid), unsafe.Sizeof(blocked), uintptr(unsafe.Pointer(&blocked)), 0, 0)
}

func (t *tracee) detach() {
	if t.stopped {
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(t.pid), 0, uintptr(t.pending), 0, 0)
		t.stopped = false
	}
}

// reap waits for the child's end, and returns its status as a shell gives it.
func (t *tracee) reap() int {
	for !t.gone {
		t.wait()
	}
	if t.status.Signaled() {
		return 128 + int(t.status.Signal())
	}
	return t.status.ExitStatus()
}
