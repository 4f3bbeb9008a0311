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
	"probescript/runtime/internal/procfs"
)

// process is what the threads of one program share. Processes share a space after vfork.
type process struct {
	tracer *tracer
	pid    int
	space  *space
	// members counts its threads.
	members int
	slots   map[backend.PointID]plan.Slots // by site
	// trapHandler is the handler that the program has given SIGTRAP.
	trapHandler uint64
	// greeted says that it has had its first stop, and doubtful that it may have been forked without its trapHandler.
	greeted, doubtful bool
	// reset says that a hit has ever removed its trapHandler, and unrepaired that SIGTRAP has yet to be ignored again.
	reset, unrepaired bool
	// filters are those of seccomp that any of its threads is under.
	filters []filter
	// untraced says that it was made with CLONE_UNTRACED.
	untraced bool
	// leaving says that it is being let go, and released that each thread is detached as soon as it pauses.
	leaving, released bool
	// abandoned says that none is to stay for its call, and anchors counts those that the others stay for.
	abandoned bool
	anchors   int
	// ignoresSignals says that a signal which it ignores has interrupted a call.
	ignoresSignals bool
	// ignoredAt is when one of its threads last stopped with such a signal.
	ignoredAt time.Time
}

func (t *tracer) newProcess(pid int, s *space) *process {
	return &process{tracer: t, pid: pid, space: s, leaving: t.leaving, slots: map[backend.PointID]plan.Slots{}}
}

type thread struct {
	*process
	tid   int
	stat  *os.File // opened at its first event
	calls []awaited
	// resumed is the tracer's clock when the thread last went on.
	resumed uint64
	// seen says that it has stopped since it was seized, and held that it has stopped for good.
	seen, held bool
	// evicted says that it must be detached at once, whatever call it is in.
	evicted bool
	// equipped says that it is known to have all the options.
	equipped bool
	// summoned says that it is to pause, and prodded that it has been interrupted since its last system call ended.
	summoned, prodded bool
	// watched says that the tracer knows of any system call that it is in.
	watched bool
	call    call
	// lastExit is when it last stopped at the end of a system call.
	lastExit time.Time
	// hasForked says that it may have children, and so be sent SIGCHLD.
	hasForked bool
	// cloned is the call that made it, if that was edited, until its first stop.
	cloned *call
	masking
	retries
	stepper
	inspection
	// parked says that it has been left stopped: onHold, for a chore, or because it is halting for another thread.
	// halted is then the signal of that stop.
	parked, onHold bool
	holds          int
	halted         unix.Signal
	// An exiting thread will not stop again, and a vforking one not before its child lets it.
	exiting, vforking bool
	// stuck says that it is in an uninterruptible wait, and will stop after that.
	stuck bool
	// anchor says that it is one of its process's anchors, and indexed that it is in the spaceIndex.
	anchor, indexed bool
}

func (t *tracer) add(tid int, p *process) *thread {
	th := &thread{process: p, tid: tid, watched: true}
	p.members++
	p.space.users++
	t.threads[tid] = th
	return th
}

// nobody is an id that no thread has.
const nobody = math.MaxInt32

// drop forgets a thread. What still holds it can do nothing to the thread that an exec gives its id.
func (t *tracer) drop(tid int) {
	th := t.threads[tid]
	if th == nil {
		return
	}
	delete(t.threads, tid)
	th.tid = nobody
	th.stat.Close()
	th.call.stopAlarm()
	t.endAnchor(th)
	th.space.users--
	if th.members--; th.members == 0 {
		t.out.send(&Report{Left: th.pid})
	}
	if th.exposed || th.call.lifted {
		t.schedule(func() { t.endLifts(th) })
	}
	if th.untraced {
		t.schedule(func() { t.endInspections(th.process) })
	}
	if th.space.users == 0 {
		th.space.mem.Close()
		th.space.maps.Close()
	}
}

func request(op, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (th *thread) do(op int, signal unix.Signal) { _ = request(op, th.tid, uintptr(signal)) }

// transfer makes a request that reads or writes a value. The size matters only to those for the signal mask.
func transfer[T any](th *thread, op int, value *T) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(op), uintptr(th.tid), unsafe.Sizeof(*value), uintptr(unsafe.Pointer(value)), 0, 0)
	return errno == 0
}

// siginfo is siginfo_t, with the address that a fault has. A copy must keep Errno and Rest, so they have names.
type siginfo struct {
	signal  int32
	Errno   int32
	code    int32
	_       int32
	address uint64
	Rest    [104]byte
}

func bit(s unix.Signal) uint64 { return 1 << (s - 1) }

// faults are the signals that an instruction can raise. The kernel resets the handler of one that is blocked then.
var faults = bit(unix.SIGSEGV) | bit(unix.SIGBUS) | bit(unix.SIGILL) | bit(unix.SIGFPE) | bit(unix.SIGTRAP) | bit(unix.SIGSYS)

func (info *siginfo) isFault() bool {
	return faults&bit(unix.Signal(info.signal)) != 0 && info.code > 0
}

// isOf reports whether it is that of a signal on its way, and not of a later stop for an event or a system call.
func (info *siginfo) isOf(signal unix.Signal) bool {
	return unix.Signal(info.signal) == signal && (signal != unix.SIGTRAP || info.code <= 0x80)
}

func isAsleep(tid int) bool { return strings.ContainsAny(procfs.Status(tid, "State"), "SD") }

func isDead(tid int) bool {
	state := procfs.Status(tid, "State")
	return state == "" || state[0] == 'Z' || state[0] == 'X'
}

// describe enters the thread's name and its last CPU in a hit.
func (th *thread) describe(hit *backend.Hit) {
	if th.stat == nil {
		th.stat, _ = os.Open(fmt.Sprintf("/proc/%d/task/%d/stat", th.pid, th.tid))
	}
	var buffer [1024]byte
	n, _ := unix.Pread(int(th.stat.Fd()), buffer[:], 0)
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
	field := 2
	for word := range bytes.FieldsSeq(text[end+1:]) {
		if field++; field == 39 {
			cpu, _ = strconv.Atoi(string(word))
			break
		}
	}
	return text[open+1 : end], cpu
}

// interrupt has a thread stop soon. Any stop answers it.
func (th *thread) interrupt() {
	th.prodded = true
	th.do(unix.PTRACE_INTERRUPT, 0)
}

// summon has a thread pause, even if that interrupts a system call.
func (th *thread) summon() {
	th.summoned = true
	th.interrupt()
}
