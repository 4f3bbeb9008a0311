package tracer

import (
	"cmp"
	"debug/elf"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// Timeouts of restarted calls. Most calls take a relative timeout, and the kernel starts it afresh at each restart, so
// a stream of ignored signals could make a call wait for ever. The tracer therefore works out the first deadline,
// interrupts the call then, and gives it the result of a timeout. The call's arguments stay as they are.

// timing holds what is needed to work out a call's deadline.
type timing struct {
	began time.Time
	// asleep is set if the call began before the trace. began is then the time of the attach, which is too late.
	asleep lastRun
	// inherited, if set, is the deadline that an earlier tracer had for the call.
	inherited time.Time
	// renewed, if set, is when the kernel last started the timeout afresh; see renewsTimeout.
	renewed time.Time
	// gotEINTR is set once the call has returned EINTR. inRestartBlock is set while the kernel keeps its deadline for
	// restart_syscall.
	gotEINTR, inRestartBlock bool
	// deadline is zero until the call has been restarted, and stays zero if it has no timeout.
	deadline time.Time
	timeout  timeout
	alarm    *time.Timer
}

// timeout is the timeout of a call.
type timeout struct {
	length time.Duration
	// result is what the call returns when it times out.
	result int64
	form   timeoutForm
	// arg is the index of the argument that gives the timeout.
	arg int
}

// timeoutForm says how a call is given its timeout.
type timeoutForm uint8

const (
	noTimeout timeoutForm = iota
	milliseconds
	timespec
	// indirectTimeout is a timeout that no argument gives directly, such as that of a socket.
	indirectTimeout
)

// timeoutOf returns the timeout of a thread's call, if it is relative to the call's start. An absolute timeout survives
// a restart.
func (th *thread) timeoutOf(c *call) timeout {
	const extendedArgument, absoluteTimer, registeredArgument = 1 << 3, 1 << 5, 1 << 6 // IORING_ENTER_*
	inMilliseconds := func(arg int) timeout {
		if int32(c.args[arg]) < 0 {
			return timeout{}
		}
		return timeout{time.Duration(int32(c.args[arg])) * time.Millisecond, 0, milliseconds, arg}
	}
	inTimespec := func(arg int, at uint64, expired unix.Errno) timeout {
		length, ok := th.readTimespec(at, c.timeSize())
		if !ok {
			return timeout{}
		}
		return timeout{length, errnoResult(expired), timespec, arg}
	}
	sleep := func(arg int) timeout {
		if left := c.args[arg+1]; left != 0 { // The kernel has just stored the time left, perhaps over the request.
			c.began, c.asleep = time.Now(), lastRun{}
			return inTimespec(arg, left, 0)
		}
		return inTimespec(arg, c.args[arg], 0)
	}
	switch a := c.args; {
	case c.name == sysEpollWait:
		return inMilliseconds(3)
	case c.name == sysPoll:
		return inMilliseconds(2)
	case c.name == sysEpollPwait2:
		return inTimespec(3, a[3], 0)
	case c.name == sysSemtimedop:
		return inTimespec(3, a[3], unix.EAGAIN)
	case c.name == sysSigtimedwait:
		return inTimespec(2, a[2], unix.EAGAIN)
	case c.name == sysGetevents:
		return inTimespec(4, a[4], 0)
	case c.name == sysNanosleep:
		return sleep(0)
	case c.name == sysClockNanosleep && a[1]&unix.TIMER_ABSTIME == 0 && int32(a[0]) >= 0 && a[0] != unix.CLOCK_PROCESS_CPUTIME_ID:
		return sleep(2)
	case c.name == sysFutex && a[1]&0x7f == 0: // FUTEX_WAIT
		return inTimespec(3, a[3], unix.ETIMEDOUT)
	case c.name == sysUringEnter && a[3]&(extendedArgument|absoluteTimer|registeredArgument) == extendedArgument:
		l := inTimespec(0, th.integer(a[4]+16, 8), unix.ETIME) // ts, in struct io_uring_getevents_arg
		if l.form != noTimeout {
			l.form = indirectTimeout
		}
		return l
	case c.name == sysIPC && a[0]&0xffff == 4: // SEMTIMEDOP
		return inTimespec(5, a[5], unix.EAGAIN)
	case c.name == sysSplice && th.kindOf(a[0]) == pipe:
		if c.gotEINTR || c.done > 0 { // Before that it may be waiting for the pipe, which has no timeout.
			return th.streamTimeout(c, a[2], false)
		}
	case c.name == sysSplice:
		if c.gotEINTR {
			return th.streamTimeout(c, a[0], true)
		}
	case c.name.usesStream() && (c.gotEINTR || c.done > 0 || c.name >= sysRead && c.name <= sysPreadv2):
		// A socket with a timeout fails with EINTR, but a read of a terminal asks for a restart.
		return th.streamTimeout(c, a[0], !c.name.sends())
	}
	return timeout{}
}

// timeSize returns the size of each of the two members of the call's struct timespec.
func (c *call) timeSize() int {
	if c.number >= firstTime64 {
		return 8
	}
	return c.abi.wordSize
}

func (th *thread) readTimespec(at uint64, size int) (time.Duration, bool) {
	seconds := th.integer(at, size)
	length := time.Duration(seconds)*time.Second + time.Duration(th.integer(at+uint64(size), 4))
	return length, at != 0 && seconds <= math.MaxInt32
}

func timespecOf(size int, d time.Duration) []byte {
	return words(size, uint64(d/time.Second), uint64(d%time.Second))
}

// streamTimeout returns the SO_RCVTIMEO or SO_SNDTIMEO of a socket, or the VTIME of a terminal, if that applies to a
// call.
func (th *thread) streamTimeout(c *call, theirs uint64, reads bool) timeout {
	kind := th.kindOf(theirs)
	if kind == terminal && reads {
		mode := th.rawMode(theirs)
		if mode == nil || mode.Cc[unix.VMIN] != 0 && (c.done == 0 || mode.Cc[unix.VTIME] == 0) { // With VMIN, VTIME counts from the last byte.
			return timeout{}
		}
		return timeout{length: time.Duration(mode.Cc[unix.VTIME]) * time.Second / 10, form: indirectTimeout}
	}
	if kind != socket {
		return timeout{}
	}
	option, expired := unix.SO_SNDTIMEO, unix.EAGAIN
	if reads {
		option = unix.SO_RCVTIMEO
	}
	if c.name == sysConnect && !th.protocolContains(theirs, "UNIX") {
		expired = unix.EINPROGRESS
	}
	if length := th.socketTimeout(theirs, option); length > 0 {
		return timeout{length: length, result: errnoResult(expired), form: indirectTimeout}
	}
	return timeout{}
}

// findDeadline works out the deadline of an interrupted call, and reports whether it has one.
func (t *tracer) findDeadline(th *thread) bool {
	c := &th.call
	if c.deadline.IsZero() {
		c.timeout = th.timeoutOf(c)
		if c.timeout.form == noTimeout {
			return false
		}
		t.findStart(c)
		c.deadline = cmp.Or(c.inherited, cmp.Or(c.renewed, c.began).Add(c.timeout.length))
	}
	return true
}

// setAlarm sets an alarm for the deadline of a call that has been restarted.
func (t *tracer) setAlarm(th *thread) {
	if c := &th.call; t.findDeadline(th) {
		c.alarm = time.AfterFunc(time.Until(c.deadline), t.wakeUp)
	}
}

// shortenRecvmmsg gives a restarted recvmmsg the rest of its timeout. That timeout interrupts nothing: the kernel only
// checks it after each message.
func (t *tracer) shortenRecvmmsg(th *thread) {
	c, size := &th.call, th.call.timeSize()
	if c.name == sysRecvmmsg && c.savedInput != nil {
		t.findStart(c)
		length := time.Duration(integerOf(c.savedInput[:size]))*time.Second + time.Duration(integerOf(c.savedInput[size:size+4]))
		th.Store(c.args[4], timespecOf(size, max(length-time.Since(c.began), 0)))
	}
}

func (c *timing) stopAlarm() {
	if c.alarm != nil {
		c.alarm.Stop()
		c.alarm = nil
	}
}

func (c *timing) isOverdue() bool { return !c.deadline.IsZero() && !time.Now().Before(c.deadline) }

// interruptOverdue interrupts the calls and the respites whose alarms have rung.
func (t *tracer) interruptOverdue() {
	for _, th := range t.threads {
		if th.call.alarm != nil && th.call.isOverdue() {
			th.call.stopAlarm()
			th.interrupt()
		}
		if th.respiteIsOver() {
			th.endRespite()
			th.interrupt()
		}
	}
}

// mayShorten reports whether the timeout argument of a thread's call can be changed permanently, with no tracer left to
// restore it.
func (th *thread) mayShorten(l timeout) bool {
	return toleratesShortening(l.form, th.space.regionAt(th.call.next).Name, func() bool { return isGoProgram(th.tid) })
}

// toleratesShortening decides that from the file that holds the system call instruction. The kernel preserves the argument
// registers, so inline assembly may use the timeout's register again after the call. The wrappers of glibc and musl do
// not, and neither does Go's. But a new timespec has to lie below the stack pointer, where a goroutine may have no room.
func toleratesShortening(form timeoutForm, file string, isGo func() bool) bool {
	if form != milliseconds && form != timespec {
		return false
	}
	name := filepath.Base(file)
	if strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libc-2.") || strings.HasPrefix(name, "ld-musl-") {
		return true
	}
	return form == milliseconds && isGo()
}

func isGoProgram(tid int) bool {
	program, err := elf.Open(fmt.Sprintf("/proc/%d/exe", tid))
	if err != nil {
		return false
	}
	defer program.Close()
	return program.Section(".go.buildinfo") != nil
}

// shortenTimeout sets the timeout of a call that is about to be restarted untraced to the time that it has left.
func (t *tracer) shortenTimeout(th *thread) {
	c := &th.call
	var r step.Regs
	if !c.restarting || c.inRestartBlock && !host.rewindsEarly || !t.findDeadline(th) || !th.mayShorten(c.timeout) || !th.getRegs(&r) {
		return
	}
	left := max(time.Until(c.deadline), 0)
	value := uint64((left + time.Millisecond - 1) / time.Millisecond)
	if c.timeout.form == timespec {
		p := timespecOf(c.timeSize(), left)
		value = (c.sp - redZone - uint64(len(p))) &^ 15
		if !th.Store(value, p) {
			return
		}
	}
	r.Word[c.abi.args[c.timeout.arg]] = value
	th.setRegs(&r)
}
