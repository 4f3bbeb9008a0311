package tracer

import (
	"math" // The arguments and the results are those of each call's manual page.
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTimeoutInAnArgument(t *testing.T) {
	const request, left, forever, uringArg = inHeap, inHeap + 16, inHeap + 32, inHeap + 48
	const length = 5*time.Second + 7
	const futexWaitPrivate, futexWaitBitset, uringExtArg, uringAbsTimer = 128, 9, 1 << 3, 1 << 5
	eagain := errnoResult(unix.EAGAIN)
	for _, c := range []struct {
		name string
		call sysName
		args args
		want timeout
	}{
		{"epoll_wait", sysEpollWait, args{3: 250}, timeout{250 * time.Millisecond, 0, milliseconds, 3}},
		{"epoll_wait with -1", sysEpollWait, args{3: math.MaxUint32}, timeout{}},
		{"poll", sysPoll, args{2: 250}, timeout{250 * time.Millisecond, 0, milliseconds, 2}},
		{"epoll_pwait2", sysEpollPwait2, args{3: request}, timeout{length, 0, timespec, 3}},
		{"epoll_pwait2 with NULL", sysEpollPwait2, args{}, timeout{}},
		{"epoll_pwait2 for centuries", sysEpollPwait2, args{3: forever}, timeout{}},
		{"semtimedop", sysSemtimedop, args{3: request}, timeout{length, eagain, timespec, 3}},
		{"sigtimedwait", sysSigtimedwait, args{2: request}, timeout{length, eagain, timespec, 2}},
		{"io_getevents", sysGetevents, args{4: request}, timeout{length, 0, timespec, 4}},
		{"nanosleep", sysNanosleep, args{request}, timeout{length, 0, timespec, 0}},
		{"nanosleep that stores the time left", sysNanosleep, args{request, left}, timeout{2 * time.Second, 0, timespec, 0}},
		{"clock_nanosleep", sysClockNanosleep, args{unix.CLOCK_MONOTONIC, 0, request}, timeout{length, 0, timespec, 2}},
		{"clock_nanosleep until a time", sysClockNanosleep, args{unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, request}, timeout{}},
		{"clock_nanosleep on CPU time", sysClockNanosleep, args{unix.CLOCK_PROCESS_CPUTIME_ID, 0, request}, timeout{}},
		{"FUTEX_WAIT", sysFutex, args{1: futexWaitPrivate, 3: request}, timeout{length, errnoResult(unix.ETIMEDOUT), timespec, 3}},
		{"FUTEX_WAIT_BITSET, which is absolute", sysFutex, args{1: futexWaitBitset, 3: request}, timeout{}},
		{"io_uring_enter", sysUringEnter, args{3: uringExtArg, 4: uringArg}, timeout{length, errnoResult(unix.ETIME), indirectTimeout, 0}},
		{"io_uring_enter until a time", sysUringEnter, args{3: uringExtArg | uringAbsTimer, 4: uringArg}, timeout{}},
	} {
		th := fakeCall(t, c.call, c.args)
		th.Store(request, words(8, 5, 7, 2, 0, 1<<40, 0, 0, 0, request))
		if got := th.timeoutOf(&th.call); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestTimespecOfA32BitProgram(t *testing.T) {
	const semtimedop, semtimedopTime64 = 312, 420 // on ARM
	for number, size := range map[uint64]int{semtimedop: 4, semtimedopTime64: 8} {
		th := fakeThread(t)
		th.noteCall(abiARM, number, args{3: inHeap}, inLibc, 0)
		th.Store(inHeap, words(size, 5, 7))
		if got := th.timeoutOf(&th.call).length; got != 5*time.Second+7 {
			t.Errorf("call %d: got %v", number, got)
		}
	}
}

// These follow socket(7) and termios(3).
func TestTimeoutOfASocketOrTerminal(t *testing.T) {
	d := openDescriptors(t)
	needPidfdGetfd(t, d)
	after := func(seconds time.Duration, e unix.Errno) timeout {
		return timeout{length: seconds * time.Second, result: errnoResult(e), form: indirectTimeout}
	}
	gotEINTR := func(th *thread) { th.call.gotEINTR = true }
	for _, c := range []struct {
		name   string
		call   sysName
		args   args
		change func(*thread)
		want   timeout
	}{
		{"recv", sysRecv, args{d.tuned}, gotEINTR, after(3, unix.EAGAIN)},
		{"accept", sysAccept, args{d.tuned}, gotEINTR, after(3, unix.EAGAIN)},
		{"send", sysSend, args{d.tuned}, gotEINTR, after(4, unix.EAGAIN)},
		{"recv with no timeout", sysRecv, args{d.stream}, gotEINTR, timeout{}},
		{"connect of a Unix socket", sysConnect, args{d.tuned}, gotEINTR, after(4, unix.EAGAIN)},
		{"connect of TCP", sysConnect, args{d.tcp}, gotEINTR, after(4, unix.EINPROGRESS)},
		{"splice from a socket", sysSplice, args{0: d.tuned, 2: d.pipe}, gotEINTR, after(3, unix.EAGAIN)},
		{"splice to a socket", sysSplice, args{0: d.pipe, 2: d.tuned}, gotEINTR, after(4, unix.EAGAIN)},
		{"splice that waits for its pipe", sysSplice, args{0: d.pipe, 2: d.tuned}, nil, timeout{}},
		{"a pipe", sysWrite, args{d.pipe}, gotEINTR, timeout{}},
		{"a canonical terminal", sysRead, args{d.canonical}, nil, timeout{}},
		{"VTIME alone", sysRead, args{d.vtime}, nil, after(2, 0)},
		{"VMIN, before the first byte", sysRead, args{d.vmin}, nil, timeout{}},
		{"VMIN, after the first byte", sysRead, args{d.vmin}, func(th *thread) { th.call.done = 1 }, after(2, 0)},
	} {
		th := fakeCall(t, c.call, c.args).change(c.change)
		if got := th.timeoutOf(&th.call); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestFindDeadline(t *testing.T) {
	start := time.Now()
	at := func(seconds time.Duration) time.Time { return start.Add(seconds * time.Second) }
	for name, c := range map[string]struct {
		timing timing
		want   time.Time
	}{
		"from the start":          {timing{began: at(0)}, at(10)},
		"from the latest piece":   {timing{began: at(0), renewed: at(3)}, at(13)},
		"from an earlier tracer":  {timing{began: at(0), inherited: at(4)}, at(4)},
		"from an earlier restart": {timing{began: at(0), deadline: at(6)}, at(6)},
	} {
		th := fakeCall(t, sysEpollWait, args{3: 10_000})
		th.call.timing = c.timing
		if !th.tracer.findDeadline(th) || !th.call.deadline.Equal(c.want) {
			t.Errorf("%s: got %v after the start", name, th.call.deadline.Sub(start))
		}
	}
}

func TestToleratesShortening(t *testing.T) {
	for _, c := range []struct {
		form       timeoutForm
		file       string
		isGo, want bool
	}{
		{milliseconds, "/lib/libc.so.6", false, true},
		{timespec, "/lib/libc-2.31.so", false, true},
		{timespec, "/lib/ld-musl-x86_64.so.1", false, true},
		{indirectTimeout, "/lib/libc.so.6", false, false},
		{milliseconds, "/lib/libcurl.so.4", false, false},
		{milliseconds, "/bin/static", false, false},
		{milliseconds, "/bin/go", true, true},
		{timespec, "/bin/go", true, false},
	} {
		if got := toleratesShortening(c.form, c.file, func() bool { return c.isGo }); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
