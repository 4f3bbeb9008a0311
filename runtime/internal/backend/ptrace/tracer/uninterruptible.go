package tracer

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// Uninterruptible sleeps. A thread in state D, as on NFS or in a frozen cgroup, may not stop for a long time. But once
// it has been sent PTRACE_INTERRUPT, it is sure to stop before it runs any more code. So the tracer usually need not
// wait for it.

// uninterruptibleTimeout bounds the wait for such a thread when an attach cannot go on without it.
const uninterruptibleTimeout = 2 * time.Second

// taskStatus is a part of a thread's /proc/PID/status.
type taskStatus struct {
	tid, tracer int
	state       byte
}

func readTaskStatuses(pid int) (all []taskStatus) {
	for tid := range newestFirst(pid) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
		_, rest, _ := strings.Cut(string(text), "\nTracerPid:\t")
		field, _, _ := strings.Cut(rest, "\n")
		tracer, _ := strconv.Atoi(field)
		if _, state, _ := strings.Cut(string(text), "\nState:\t"); state != "" {
			all = append(all, taskStatus{tid, tracer, state[0]})
		}
	}
	return all
}

func isUninterruptible(tid int) bool { return strings.HasPrefix(procfs.Status(tid, "State"), "D") }

// blockedIn reports whether a thread is blocked in one of the named calls, and whether /proc could tell.
func blockedIn(tid int, names ...sysName) (is, known bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", tid))
	return mayBeCall(string(text), host.sets[:2], names)
}

// mayBeCall decides that from the text of /proc/PID/syscall, which gives a number but not its ABI. So the number is looked
// up for both the 64-bit and the 32-bit instruction set, unless the stack pointer rules out the second.
func mayBeCall(text string, sets []step.Set, names []sysName) (is, known bool) {
	var number int64
	fields := strings.Fields(text)
	if _, err := fmt.Sscan(text, &number); err != nil || len(fields) < 3 {
		return false, false
	}
	if sp := fields[len(fields)-2]; len(sp) > len("0xffffffff") { // Only a 64-bit program has such a stack pointer.
		sets = sets[:1]
	}
	return slices.ContainsFunc(sets, func(set step.Set) bool { return slices.Contains(names, abis[set].names[uint64(number)]) }), true
}

// sleepsInClone reports whether a thread is blocked in a call that may be a vfork.
func sleepsInClone(tid int) bool {
	is, _ := blockedIn(tid, sysVfork, sysClone, sysClone3)
	return is && isAsleep(tid)
}

// noteUninterruptible checks whether an awaited thread is in an uninterruptible sleep, and reports whether the wait for
// it can be skipped. The tracer still waits for a thread that is forking, since the child copies the memory. It also
// waits for one with a pending hit, whose SIGTRAP could be discarded.
func (t *tracer) noteUninterruptible(th *thread) bool {
	switch {
	case th.uninterruptible, !isUninterruptible(th.tid):
	case t.ending:
		th.uninterruptible = owesStop(th)
	case !th.interrupted:
	case th.hasStopped || th.callKnown:
		th.uninterruptible = !th.call.isCloning() && !hasTrap(th.tid, "SigPnd")
	default:
		forking, known := blockedIn(th.tid, sysFork, sysVfork, sysClone, sysClone3)
		th.uninterruptible = known && !forking
	}
	return t.skipsWait(th)
}

// skipsWait reports whether a thread is in an uninterruptible sleep, and the program itself is not waiting to trace it.
func (t *tracer) skipsWait(th *thread) bool {
	return th.uninterruptible && (t.ending || !th.detaching && th.emulatedTracer == nil)
}

// awaitSeizable waits, for a limited time, for a thread that is in an exec or is both stopped and frozen. PTRACE_SEIZE
// would block on such a thread with no timeout (ptrace_attach in kernel/ptrace.c), and the tracer would serve no other
// thread meanwhile.
func awaitSeizable(tid int) error {
	for began := time.Now(); isUninterruptible(tid); time.Sleep(time.Millisecond) {
		place, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", tid))
		execs, _ := blockedIn(tid, sysExecve, sysExecveat)
		switch stopped := string(place) == "do_signal_stop"; {
		case !execs && !stopped:
			return nil
		case time.Since(began) < uninterruptibleTimeout:
		case stopped:
			return fmt.Errorf("thread %d is both stopped and frozen; thaw its cgroup first", tid)
		default:
			return errUninterruptible(tid, "an exec")
		}
	}
	return nil
}

func errUninterruptible(tid int, in string) error {
	return fmt.Errorf("thread %d is in an uninterruptible wait, in %s; try again when that has ended, or use bpf, which needs root", tid, in)
}
