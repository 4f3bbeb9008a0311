package tracer

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A thread can have one tracer. So when a program wants to be that for one of the traced threads, as a debugger is for
// its child, that process is let go. The exception is in inspector.go.

// beginPtrace handles the start of a call of ptrace. It reports false if the thread is not to be resumed.
func (t *tracer) beginPtrace(th *thread) bool {
	const why = "the program traces it with ptrace itself"
	switch op := th.call.args[0]; {
	case op == unix.PTRACE_TRACEME:
		t.parkFor(th, func() { t.letGo(th, why) })
	case op == unix.PTRACE_SEIZE, op == unix.PTRACE_ATTACH && !th.untraced:
		t.parkFor(th, func() {
			// The kernel refuses a thread of the caller's own process.
			if target := t.threadFor(th, th.call.args[1]); target != nil && target.process != th.process {
				t.letGo(target, why)
			}
		})
	default:
		return true
	}
	return false
}

// threadFor returns the traced thread that another knows by an id, in its own PID namespace, or nil.
func (t *tracer) threadFor(th *thread, id uint64) *thread {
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
