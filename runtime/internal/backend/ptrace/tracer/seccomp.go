package tracer

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/seccomp"
	"probescript/runtime/internal/procfs"
)

// A seccomp filter may kill the program for a call that the tracer injects. So a call is injected only if every filter
// is known to allow it. The tracer reads each filter as the program installs it. Only root can read one that was
// installed before the trace.

// addFilter records a filter of some thread of the process. A nil filter stands for a restriction that is not known.
func (p *process) addFilter(f seccomp.Filter) {
	if !slices.ContainsFunc(p.filters, func(old seccomp.Filter) bool { return slices.Equal(old, f) }) {
		p.filters = append(slices.Clip(p.filters), f)
	}
}

// readFilters reads the filters of a stopped thread that has just been seized.
func (th *thread) readFilters() {
	var dispatch struct{ mode, selector, offset, length uint64 }
	if ptraceValue(th, unix.PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG, &dispatch) && dispatch.mode != 0 {
		th.addFilter(nil)
	}
	if mode := procfs.Status(th.tid, "Seccomp"); mode == "" || mode == "0" || mode == "2" && sharesOurFilters(th.tid) {
		return
	}
	for i := uintptr(0); ; i++ {
		f := make(seccomp.Filter, unix.BPF_MAXINSNS)
		n, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SECCOMP_GET_FILTER, uintptr(th.tid), i, uintptr(unsafe.Pointer(&f[0])), 0, 0)
		if errno != 0 {
			if errno != unix.ENOENT {
				th.addFilter(nil)
			}
			return
		}
		th.addFilter(slices.Clone(f[:n]))
	}
}

// sharesOurFilters reports whether a thread is in the tracer's container or service, and has added no filter of its
// own. The tracer is a Go program, so it has itself made the calls that it would inject, and survived.
func sharesOurFilters(tid int) bool {
	count := procfs.Status(tid, "Seccomp_filters")
	theirs, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", tid))
	ours, _ := os.ReadFile("/proc/self/cgroup")
	return count != "" && count == procfs.Status(os.Getpid(), "Seccomp_filters") && string(theirs) == string(ours)
}

// enterSeccomp handles the syscall-enter-stop of prctl or seccomp, and records any restriction that the call installs.
// It reports false if the thread must not be resumed.
func (t *tracer) enterSeccomp(th *thread) bool {
	c := &th.call
	var f seccomp.Filter
	switch prctl := c.name == sysPrctl; {
	case prctl && c.args[0] == unix.PR_SET_SECCOMP && c.args[1] == unix.SECCOMP_MODE_FILTER, !prctl && c.args[0] == unix.SECCOMP_SET_MODE_FILTER:
		size := c.abi.wordSize // of each member of struct sock_fprog
		f = make(seccomp.Filter, th.integer(c.args[2], 2))
		code := make([]byte, binary.Size(f))
		th.read(th.integer(c.args[2]+uint64(size), size), code)
		_, _ = binary.Decode(code, binary.LittleEndian, f)
	case prctl && (c.args[0] == unix.PR_SET_SECCOMP || c.args[0] == unix.PR_SET_SYSCALL_USER_DISPATCH && c.args[1] != 0):
	case !prctl && c.args[0] == unix.SECCOMP_SET_MODE_STRICT:
	default:
		return true
	}
	t.callWithOthersStopped(th, func() bool {
		value, alive := t.finishCall(th)
		if alive && value >= 0 {
			th.addFilter(f)
		}
		return alive
	})
	return false
}

// allows reports whether all the filters allow a call. next is the address after its instruction.
func (p *process) allows(c *abi, name sysName, next uint64, args ...uint64) bool {
	data := seccomp.Data{Number: uint32(c.numbers[name]), Arch: c.arch, PC: next}
	copy(data.Args[:], args)
	return !slices.ContainsFunc(p.filters, func(f seccomp.Filter) bool { return !f.Allows(data) })
}
