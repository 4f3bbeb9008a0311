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

// A call that is restarted waits for its whole timeout again. So the tracer interrupts it at the first deadline, and
// gives it the result of a timeout. That leaves its arguments as they are.

// timing is what a call's deadline is worked out from.
type timing struct {
	began time.Time
	// asleep is set if the call began before the trace did, and began is then too late.
	asleep lastRun
	// inherited, if set, is its deadline under an earlier tracer.
	inherited time.Time
	// renewed, if set, is when its timeout last began again.
	renewed time.Time
	// failed says that it has returned EINTR, and resumes that the kernel keeps its deadline for restart_syscall.
	failed, resumes bool
	// deadline is zero until it has been restarted, or if it has no limit.
	deadline time.Time
	limit    limit
	alarm    *time.Timer
}

// limit is the timeout of a call.
type limit struct {
	length time.Duration
	// result is what the call returns after that.
	result int64
	form   form
	// arg is the argument that gives it.
	arg int
}

type form uint8

const (
	unlimited form = iota
	milliseconds
	timespec
	// elsewhere is a timeout that no argument gives directly.
	elsewhere
)

// limitOf returns the timeout of a thread's call, if that is relative to its start.
func (th *thread) limitOf(c *call) limit {
	const extendedArgument, absoluteTimer, registeredArgument = 1 << 3, 1 << 5, 1 << 6 // IORING_ENTER_*
	inMilliseconds := func(arg int) limit {
		if int32(c.args[arg]) < 0 {
			return limit{}
		}
		return limit{time.Duration(int32(c.args[arg])) * time.Millisecond, 0, milliseconds, arg}
	}
	inTimespec := func(arg int, at uint64, expired unix.Errno) limit {
		length, ok := th.readTimespec(at, c.timeSize())
		if !ok {
			return limit{}
		}
		return limit{length, failure(expired), timespec, arg}
	}
	sleep := func(arg int) limit {
		if left := c.args[arg+1]; left != 0 { // The kernel has just written it, perhaps over the request.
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
		if l.form != unlimited {
			l.form = elsewhere
		}
		return l
	case c.name == sysIPC && a[0]&0xffff == 4: // SEMTIMEDOP
		return inTimespec(5, a[5], unix.EAGAIN)
	case c.name == sysSplice && th.kindOf(a[0]) == pipe:
		if c.failed || c.done > 0 { // Until then it may be waiting for the pipe.
			return th.streamLimit(c, a[2], false)
		}
	case c.name == sysSplice:
		if c.failed {
			return th.streamLimit(c, a[0], true)
		}
	case c.name >= sysRecv && (c.failed || c.done > 0 || c.name >= sysRead && c.name <= sysPreadv2):
		// A socket with a timeout does not ask for a restart. A terminal does.
		return th.streamLimit(c, a[0], c.name < sysWrite)
	}
	return limit{}
}

// timeSize returns the size of each half of a struct timespec.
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

// streamLimit returns the SO_RCVTIMEO or SO_SNDTIMEO of a socket, or the VTIME of a terminal, if that limits a call.
func (th *thread) streamLimit(c *call, theirs uint64, reads bool) limit {
	kind := th.kindOf(theirs)
	if kind == terminal && reads {
		mode := th.rawMode(theirs)
		if mode == nil || mode.Cc[unix.VMIN] != 0 && (c.done == 0 || mode.Cc[unix.VTIME] == 0) { // It then counts from a byte.
			return limit{}
		}
		return limit{length: time.Duration(mode.Cc[unix.VTIME]) * time.Second / 10, form: elsewhere}
	}
	if kind != socket {
		return limit{}
	}
	option, expired := unix.SO_SNDTIMEO, unix.EAGAIN
	if reads {
		option = unix.SO_RCVTIMEO
	}
	if c.name == sysConnect && !th.speaks(theirs, "UNIX") {
		expired = unix.EINPROGRESS
	}
	if length := th.socketTimeout(theirs, option); length > 0 {
		return limit{length: length, result: failure(expired), form: elsewhere}
	}
	return limit{}
}

// findStart goes back to the start of a call that began before the trace did.
func (t *tracer) findStart(c *call) {
	if at, ok := t.clocks.when(c.asleep); ok && at.Before(c.began) {
		c.began = at
	}
	c.asleep = lastRun{}
}

// findDeadline works out that of a call which has been interrupted, and reports whether it has one.
func (t *tracer) findDeadline(th *thread) bool {
	c := &th.call
	if c.deadline.IsZero() {
		if c.limit = th.limitOf(c); c.limit.form == unlimited {
			return false
		}
		t.findStart(c)
		c.deadline = cmp.Or(c.inherited, cmp.Or(c.renewed, c.began).Add(c.limit.length))
	}
	return true
}

// keepDeadline sets an alarm for a call that has begun again.
func (t *tracer) keepDeadline(th *thread) {
	if c := &th.call; t.findDeadline(th) {
		c.alarm = time.AfterFunc(time.Until(c.deadline), t.ring)
	}
}

// countDown leaves a recvmmsg with what is left of its timeout. That only says whether to wait for another message.
func (t *tracer) countDown(th *thread) {
	c, size := &th.call, th.call.timeSize()
	if c.name == sysRecvmmsg && c.given != nil {
		t.findStart(c)
		length := time.Duration(integerOf(c.given[:size]))*time.Second + time.Duration(integerOf(c.given[size:size+4]))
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

// interruptOverdue interrupts the calls whose alarms have rung.
func (t *tracer) interruptOverdue() {
	for _, th := range t.threads {
		if th.call.alarm != nil && th.call.isOverdue() {
			th.call.stopAlarm()
			th.interrupt()
		}
	}
}

// mayShorten reports whether the timeout of a thread's call can be changed for good, with no tracer to put the argument
// back. The kernel preserves that register, so code may count on it, but the wrappers of libc and Go do not.
func (th *thread) mayShorten(l limit) bool {
	if l.form != milliseconds && l.form != timespec {
		return false
	}
	name := filepath.Base(th.space.regionAt(th.call.next).Name)
	if strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libc-2.") || strings.HasPrefix(name, "ld-musl-") {
		return true
	}
	program, err := elf.Open(fmt.Sprintf("/proc/%d/exe", th.tid))
	if err != nil {
		return false
	}
	defer program.Close()
	return l.form == milliseconds && program.Section(".go.buildinfo") != nil
}

// shortenTimeout leaves a call that is about to be restarted untraced with the time that it has left.
func (t *tracer) shortenTimeout(th *thread) {
	c := &th.call
	var r step.Regs
	if !c.restarting || c.resumes && !host.forgets || !t.findDeadline(th) || !th.mayShorten(c.limit) || !th.getRegs(&r) {
		return
	}
	left := max(time.Until(c.deadline), 0)
	value := uint64((left + time.Millisecond - 1) / time.Millisecond)
	if c.limit.form == timespec {
		p := timespecOf(c.timeSize(), left)
		if value = (c.sp - redZone - uint64(len(p))) &^ 15; !th.Store(value, p) {
			return
		}
	}
	r.Word[c.abi.args[c.limit.arg]] = value
	th.setRegs(&r)
}
