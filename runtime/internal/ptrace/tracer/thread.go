package tracer

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// process is what the threads of one program share. Processes share a space after vfork.
type process struct {
	pid   int
	space *space
	slots map[backend.PointID]plan.Slots // by site
	// trapHandler is the handler that the program has given SIGTRAP.
	trapHandler uint64
	// greeted says that it has had its first stop, and doubtful that it may have been forked without its trapHandler.
	greeted, doubtful bool
	// reset says that a hit has ever removed its trapHandler, and unrepaired that SIGTRAP has yet to be ignored again.
	reset, unrepaired bool
	// halter, if set, is the thread for which the others are being parked. The deferred stops wait for the end of that.
	halter   *thread
	deferred []stop
}

func newProcess(pid int, s *space) *process {
	return &process{pid: pid, space: s, slots: map[backend.PointID]plan.Slots{}}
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
	// equipped says that it is known to have all the options.
	equipped bool
	// pausing says that it was interrupted to get them, and has yet to pause. Only there is an EINTR hidden.
	pausing bool
	// loading says that it is in the loader, and stops at system calls.
	loading bool
	masking
	waiting waiting
	// parked says that it has been left stopped: for its holds, or because it is halting for another thread. halted
	// is then the signal of that stop.
	parked bool
	holds  int
	halted unix.Signal
	// An exiting thread will not stop again, and a vforking one not before its child lets it.
	exiting, vforking bool
}

func (t *tracer) add(tid int, p *process) *thread {
	th := &thread{process: p, tid: tid, masking: masking{young: watchedStops}}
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
	if th.space.users--; th.space.users == 0 {
		th.space.mem.Close()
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

// siginfo is siginfo_t, with the address that a fault has.
type siginfo struct {
	signal  int32
	_       int32
	code    int32
	_       int32
	address uint64
	_       [104]byte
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

func isDead(tid int) bool {
	state := procfs.Status(tid, "State")
	return state == "" || state[0] == 'Z' || state[0] == 'X'
}

// describe enters the thread's name and its last CPU in a hit (proc_pid_stat(5), fields 2 and 39).
func (th *thread) describe(hit *backend.Hit) {
	if th.stat == nil {
		th.stat, _ = os.Open(fmt.Sprintf("/proc/%d/task/%d/stat", th.pid, th.tid))
	}
	var buffer [1024]byte
	n, _ := unix.Pread(int(th.stat.Fd()), buffer[:], 0)
	text := buffer[:max(n, 0)]
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return
	}
	copy(hit.Comm[:], text[open+1:end])
	field := 2
	for word := range bytes.FieldsSeq(text[end+1:]) {
		if field++; field == 39 {
			cpu, _ := strconv.Atoi(string(word))
			hit.CPU = uint32(cpu)
			return
		}
	}
}

// copy moves bytes with process_vm_readv or process_vm_writev, which obey the protection of pages, and returns how
// many. Where those calls are forbidden it uses the fallback, which does not obey it.
func (th *thread) copy(call uintptr, fallback func(int, []byte, int64) (int, error), at uint64, p []byte) int {
	if len(p) == 0 {
		return 0
	}
	local, remote := unix.Iovec{Base: &p[0]}, unix.RemoteIovec{Base: uintptr(at), Len: len(p)}
	local.SetLen(len(p))
	n, _, errno := unix.Syscall6(call, uintptr(th.tid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	switch errno {
	case 0:
		return int(n)
	case unix.EPERM, unix.ENOSYS:
		n, _ := fallback(int(th.space.mem.Fd()), p, int64(at))
		return max(n, 0)
	}
	return 0
}

func (th *thread) read(at uint64, p []byte) int {
	return th.copy(unix.SYS_PROCESS_VM_READV, unix.Pread, at, p)
}

// Load implements step.Machine.
func (th *thread) Load(at uint64, p []byte) bool { return th.read(at, p) == len(p) }

// Store implements step.Machine.
func (th *thread) Store(at uint64, p []byte) bool {
	return th.copy(unix.SYS_PROCESS_VM_WRITEV, unix.Pwrite, at, p) == len(p)
}
