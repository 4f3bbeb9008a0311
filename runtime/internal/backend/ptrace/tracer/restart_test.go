package tracer

import (
	"math"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestChooseExitAction(t *testing.T) {
	d := openDescriptors(t)
	eintr := errnoResult(unix.EINTR)
	overdue := func(th *thread) { th.call.deadline = time.Now().Add(-time.Hour) }
	halfDone := func(th *thread) { th.call.done = 40 }
	write := args{d.pipe, inHeap, 100}
	const getEvents = 1 // IORING_ENTER_GETEVENTS
	for _, c := range []struct {
		name        string
		call        sysName
		args        args
		change      func(*thread)
		value       int64
		interrupted bool
		want        exitAction
	}{
		{"a call that has succeeded", sysEpollWait, args{}, nil, 1, true, returnAsIs},
		{"a call that has failed", sysWrite, write, nil, errnoResult(unix.EBADF), true, returnAsIs},
		{"ERESTARTSYS", sysWrite, write, nil, errRestartSys, false, kernelRestarts},
		{"a sleep", sysNanosleep, args{}, nil, errRestartBlock, false, kernelResumes},
		{"a sleep that may not use restart_syscall", sysNanosleep, args{}, func(th *thread) { th.filters = forbidAll }, errRestartBlock, false, restartAgain},
		{"EINTR from epoll_wait", sysEpollWait, args{}, nil, eintr, false, restartAgain},
		{"EINTR from a driver", sysIoctl, args{}, nil, eintr, false, returnAsIs},
		{"EINTR after PTRACE_INTERRUPT", sysIoctl, args{}, nil, eintr, true, restartAgain},
		{"EINTR from close", sysClose, args{}, nil, eintr, true, returnAsIs},
		{"past the first deadline", sysEpollWait, args{}, overdue, eintr, true, returnTimeout},
		{"an event past the first deadline", sysEpollWait, args{}, overdue, 1, true, returnAsIs},
		{"a transfer past the first deadline", sysWrite, write, func(th *thread) { overdue(th); halfDone(th) }, eintr, true, returnDone},
		{"a short write with no interruption", sysWrite, write, nil, 40, false, returnAsIs},
		{"a short write that was interrupted", sysWrite, write, nil, 40, true, restartRest},
		{"a whole write", sysWrite, write, nil, 100, true, returnAsIs},
		{"the rest is interrupted at once", sysWrite, write, halfDone, errRestartSys, false, restartAgain},
		{"the rest is written", sysWrite, write, halfDone, 60, true, returnTotal},
		{"the rest fails", sysWrite, write, halfDone, errnoResult(unix.EPIPE), false, returnTotal},
		{"a short send with MSG_DONTWAIT", sysSend, args{d.stream, inHeap, 100, unix.MSG_DONTWAIT}, nil, 40, true, returnAsIs},
		{"io_uring_enter has submitted all and waits", sysUringEnter, args{0, 2, 1, getEvents}, nil, 2, true, restartRest},
		{"io_uring_enter has submitted a part", sysUringEnter, args{0, 2, 1, getEvents}, nil, 1, true, returnAsIs},
		{"io_uring_enter does not wait", sysUringEnter, args{0, 2, 1, 0}, nil, 2, true, returnAsIs},
	} {
		th := fakeCall(t, c.call, c.args).change(c.change)
		th.mask = math.MaxUint64 // A signal that is pending for the test process must not count.
		if got := th.chooseExitAction(c.value, th.sum(uint64(max(c.value, 0))), c.interrupted); got != c.want {
			t.Errorf("%s: got action %d, want %d", c.name, got, c.want)
		}
	}
}
