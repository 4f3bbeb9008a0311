package tracer

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/seccomp"
	"probescript/runtime/internal/procfs"
)

// process is the state that the threads of a thread group share. After vfork, two processes share one address space.
type process struct {
	tracer *tracer
	pid    int
	space  *addressSpace
	// threadCount counts its threads.
	threadCount int
	slots       map[backend.PointID]plan.Slots // by site
	// processSlots are those of all its sites. They are nil until a plan needs them, as threadSlots are.
	processSlots plan.Slots
	// trapHandler is the handler that the program has set for SIGTRAP.
	trapHandler uint64
	// initialized is set after the process's first PTRACE_EVENT_STOP. mayLackHandler is set if it may have been forked
	// while a hit had reset its parent's SIGTRAP handler.
	initialized, mayLackHandler bool
	// handlerWasReset is set once any hit has reset the SIGTRAP handler. mustIgnoreTrap is set while the disposition
	// has yet to be put back to SIG_IGN.
	handlerWasReset, mustIgnoreTrap bool
	// filters are the seccomp filters of all its threads.
	filters []seccomp.Filter
	// clonedUntraced is set if the program created it with CLONE_UNTRACED.
	clonedUntraced bool
	// detaching is set once the tracer has begun to detach from it. detachAtStop is set once its memory is restored, so
	// that each thread can be detached at its next PTRACE_EVENT_STOP.
	detaching, detachAtStop bool
	// forceDetach is set if no thread may linger, even if detaching cuts its call short.
	forceDetach bool
	// signalTargets counts its threads that have signalTarget set.
	signalTargets int
	// ignoresSignals is set once a signal that it ignores has interrupted a call.
	ignoresSignals bool
	// ignoredAt is when one of its threads last stopped with a signal that it ignores.
	ignoredAt time.Time
	// resentTrap is the original siginfo of a SIGTRAP that the tracer has sent it again.
	resentTrap *siginfo
}

func (t *tracer) newProcess(pid int, s *addressSpace) *process {
	return &process{tracer: t, pid: pid, space: s, detaching: t.ending, slots: map[backend.PointID]plan.Slots{}}
}

// thread is a tracee. Its embedded structs are each explained in the file that declares them.
type thread struct {
	*process
	tid            int
	stat           *os.File // opened at its first event, and kept if descriptors are plentiful
	pendingReturns []pendingReturn
	threadSlots    plan.Slots
	// resumedAt is the tracer's generation when the thread was last resumed.
	resumedAt uint64
	// hasStopped is set after its first stop. readyToDetach is set while it stays stopped in order to be detached.
	hasStopped, readyToDetach bool
	// mustDetach is set if it has to be detached at once, whatever call it is in.
	mustDetach bool
	// hasOptions is set once it is known to have all the ptrace options.
	hasOptions bool
	// stopRequested is set until it reaches the PTRACE_EVENT_STOP that requestStop has asked for. interrupted is set if
	// the tracer has sent it PTRACE_INTERRUPT since its last system call ended.
	stopRequested, interrupted bool
	// callKnown is set once the tracer knows which system call it is in, if any. That is not so just after an attach.
	callKnown bool
	call      call
	// lastExit is when it last stopped at the end of a system call.
	lastExit time.Time
	// hasForked is set if it may have children, and so may be sent SIGCHLD.
	hasForked bool
	// editedClone is the call that created it, if the tracer edited that call's arguments. The thread has inherited the
	// edits, which are undone at its first stop.
	editedClone *call
	maskState
	timerState
	retries
	stepState
	emulatedAttach
	// parked is set while the tracer leaves it stopped: for the consumer, in which case onHold is set too, for a task,
	// or during an all-stop. In the last case allStopSignal is the signal of its stop.
	parked, onHold bool
	// holds counts its entries in tracer.consumerHolds.
	holds         int
	allStopSignal unix.Signal
	// An exiting thread will not stop again. A vforking one will not stop before its child calls exec or exits.
	exiting, vforking bool
	// uninterruptible is set while it is in an uninterruptible sleep with a PTRACE_INTERRUPT pending.
	uninterruptible bool
	// signalTarget is set while the other threads stay attached because of this one; see signal_target.go. indexed is set
	// while it is in the spaceIndex.
	signalTarget, indexed bool
}

func (t *tracer) addThread(tid int, p *process) *thread {
	th := &thread{process: p, tid: tid, callKnown: true}
	p.threadCount++
	p.space.users++
	t.threads[tid] = th
	return th
}

// noTID is an id that no thread has.
const noTID = math.MaxInt32

// forgetThread removes a thread and invalidates its id. Code that still holds the thread then cannot affect another
// that has taken the id in an exec.
func (t *tracer) forgetThread(tid int) {
	th := t.threads[tid]
	if th == nil {
		return
	}
	delete(t.threads, tid)
	th.tid = noTID
	th.stat.Close()
	th.call.stopAlarm()
	th.endRespite()
	t.endSignalTarget(th)
	th.space.users--
	th.threadCount--
	if th.threadCount == 0 {
		t.out.send(&Report{Left: th.pid})
	}
	if th.suspendedForTrap || th.call.suspendsBreakpoints {
		t.schedule(func() { t.endSuspensions(th) })
	}
	if th.clonedUntraced {
		t.schedule(func() { t.endEmulatedAttaches(th.process) })
	}
	if th.space.users == 0 {
		th.space.mem.Close()
		th.space.maps.Close()
	}
}

func ptrace(op, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (th *thread) ptrace(op int, signal unix.Signal) { _ = ptrace(op, th.tid, uintptr(signal)) }

// ptraceValue makes a ptrace request that reads or writes a value, and reports whether it succeeded. It passes the
// value's size as addr, which most requests ignore.
func ptraceValue[T any](th *thread, op int, value *T) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(th.tid), unsafe.Sizeof(*value), uintptr(unsafe.Pointer(value)), 0, 0)
	return errno == 0
}

func isAsleep(tid int) bool { return strings.ContainsAny(procfs.Status(tid, "State"), "SD") }

func isDead(tid int) bool {
	state := procfs.Status(tid, "State")
	return state == "" || state[0] == 'Z' || state[0] == 'X'
}

// describe fills in the thread's name and its last CPU in a hit.
func (th *thread) describe(hit *backend.Hit) {
	if th.stat == nil {
		th.stat, _ = os.Open(fmt.Sprintf("/proc/%d/task/%d/stat", th.pid, th.tid))
	}
	var buffer [1024]byte
	n, _ := unix.Pread(int(th.stat.Fd()), buffer[:], 0)
	if !mayKeep(th.stat.Fd()) {
		th.stat.Close()
		th.stat = nil
	}
	name, cpu := parseStat(buffer[:max(n, 0)])
	copy(hit.Comm[:], name)
	hit.CPU = uint32(cpu)
}

// parseStat returns the name of a thread and its last CPU (proc_pid_stat(5), fields 2 and 39).
func parseStat(text []byte) (name []byte, cpu int) {
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return nil, 0
	}
	cpu, _ = strconv.Atoi(string(statField(text, 39)))
	return text[open+1 : end], cpu
}

// statField returns a field that follows the name, by its number, or nil.
func statField(text []byte, number int) []byte {
	field := 2
	for word := range bytes.FieldsSeq(text[bytes.LastIndexByte(text, ')')+1:]) {
		field++
		if field == number {
			return word
		}
	}
	return nil
}

// interrupt makes a thread stop soon. A stop of any kind uses up the interrupt.
func (th *thread) interrupt() {
	th.interrupted = true
	th.ptrace(unix.PTRACE_INTERRUPT, 0)
}

// requestStop makes a thread reach a PTRACE_EVENT_STOP, even if that interrupts a system call.
func (th *thread) requestStop() {
	th.stopRequested = true
	th.interrupt()
}
