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

// A thread in an uninterruptible wait, as on NFS or in a frozen cgroup, may not stop for a long time. But once it has been
// interrupted it will before it runs any more code, so nothing need wait for it. Such a thread is stuck.

// stuckPatience bounds the wait for one that an attach cannot do without.
const stuckPatience = 2 * time.Second

// sighting is what /proc says of a thread.
type sighting struct {
	tid, tracer int
	state       byte
}

func survey(pid int) (all []sighting) {
	for tid := range newestFirst(pid) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
		_, rest, _ := strings.Cut(string(text), "\nTracerPid:\t")
		field, _, _ := strings.Cut(rest, "\n")
		tracer, _ := strconv.Atoi(field)
		if _, state, _ := strings.Cut(string(text), "\nState:\t"); state != "" {
			all = append(all, sighting{tid, tracer, state[0]})
		}
	}
	return all
}

func isUninterruptible(tid int) bool { return strings.HasPrefix(procfs.Status(tid, "State"), "D") }

// blockedIn reports whether a thread is blocked in one of some calls, and whether that can be told.
func blockedIn(tid int, names ...sysName) (is, known bool) {
	var number int64
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", tid))
	fields := strings.Fields(string(text))
	if _, err := fmt.Sscan(string(text), &number); err != nil || len(fields) < 3 {
		return false, false
	}
	sets := host.sets[:2]
	if sp := fields[len(fields)-2]; len(sp) > len("0xffffffff") { // It is no 32-bit program.
		sets = sets[:1]
	}
	return slices.ContainsFunc(sets, func(set step.Set) bool { return slices.Contains(names, abis[set].names[uint64(number)]) }), true
}

// sleepsInClone reports whether a thread is blocked in a call that may be a vfork.
func sleepsInClone(tid int) bool {
	is, _ := blockedIn(tid, sysVfork, sysClone, sysClone3)
	return is && isAsleep(tid)
}

// noteStuck reports whether a thread that is awaited is stuck. One that is forking is not, while its memory may change.
// Nor is one that has hit a breakpoint, while its SIGTRAP may be discarded.
func (t *tracer) noteStuck(th *thread) bool {
	switch {
	case th.stuck, !isUninterruptible(th.tid):
	case t.leaving:
		th.stuck = isDue(th)
	case !th.prodded:
	case th.seen || th.watched:
		th.stuck = !th.call.isCloning() && !hasTrap(th.tid, "SigPnd")
	default:
		forking, known := blockedIn(th.tid, sysFork, sysVfork, sysClone, sysClone3)
		th.stuck = known && !forking
	}
	return t.skips(th)
}

// skips reports whether a thread is stuck, and no program is waiting to trace it.
func (t *tracer) skips(th *thread) bool {
	return th.stuck && (t.leaving || !th.leaving && th.inspector == nil)
}

// awaitSeizable waits for a thread that PTRACE_SEIZE would wait for, with no way to end that and no other thread served:
// one that is in an exec, or is both stopped and frozen (ptrace_attach in kernel/ptrace.c).
func awaitSeizable(tid int) error {
	for began := time.Now(); isUninterruptible(tid); time.Sleep(time.Millisecond) {
		place, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", tid))
		execs, _ := blockedIn(tid, sysExecve, sysExecveat)
		switch stopped := string(place) == "do_signal_stop"; {
		case !execs && !stopped:
			return nil
		case time.Since(began) < stuckPatience:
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
