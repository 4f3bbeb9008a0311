package tracer

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A thread can have only one tracer. When the program wants to trace one of our tracees, as a debugger does its child,
// the tracer detaches from that process. ptrace_emulation.go has the one exception.

// enterPtrace handles the syscall-enter-stop of ptrace. It reports false if the thread must not be resumed.
func (t *tracer) enterPtrace(th *thread) bool {
	const why = "the program traces it with ptrace itself"
	switch op := th.call.args[0]; {
	case op == unix.PTRACE_TRACEME:
		t.parkFor(th, func() { t.detachEarly(th, why) })
	case op == unix.PTRACE_SEIZE, op == unix.PTRACE_ATTACH && !th.clonedUntraced:
		t.parkFor(th, func() {
			// The kernel refuses a thread of the caller's own process.
			if target := t.threadInNamespace(th, th.call.args[1]); target != nil && target.process != th.process {
				t.detachEarly(target, why)
			}
		})
	default:
		return true
	}
	return false
}

// threadInNamespace returns the tracee that has an id in the PID namespace of th, or nil.
func (t *tracer) threadInNamespace(th *thread, id uint64) *thread {
	depth := len(strings.Fields(procfs.Status(th.tid, "NSpid"))) - 1
	if depth <= 0 {
		return t.threads[int(int32(id))]
	}
	namespace := func(th *thread) string {
		link, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", th.tid))
		return link
	}
	for _, other := range t.threads {
		ids := strings.Fields(procfs.Status(other.tid, "NSpid"))
		if len(ids) > depth && ids[depth] == strconv.Itoa(int(int32(id))) && (len(ids) > depth+1 || namespace(other) == namespace(th)) {
			return other
		}
	}
	return nil
}
