package textguard

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// A thread that has waited at a copied trap in vain, as it does on the guard's own CPU, is preempted on its way back to the program.
// By then it has been sent SIGTRAP, which only a tracer can take away.

// withdrawSIGTRAP has each thread that is about to get SIGTRAP for the trap at an address run what is there now instead.
func withdrawSIGTRAP(pid int, at addr.Runtime) {
	runtime.LockOSThread() // ptrace answers only the thread that has attached
	defer runtime.UnlockOSThread()
	var seized []int
	for _, tid := range procfs.Threads(pid) { // all before the first sleep, in which they run
		if procfs.HasSignal(tid, "SigPnd", unix.SIGTRAP) && !procfs.HasSignal(tid, "SigBlk", unix.SIGTRAP) && unix.PtraceSeize(tid) == nil {
			seized = append(seized, tid)
		}
	}
	for _, tid := range seized {
		signal, stopped := awaitSignal(tid)
		if !stopped {
			continue
		}
		if signal.Signo == int32(unix.SIGTRAP) && signal.Code == siKernel && rewind(tid, at) || signal.Code>>8 == unix.PTRACE_EVENT_STOP {
			signal.Signo = 0
		}
		_ = ptrace(unix.PTRACE_DETACH, tid, 0, uintptr(signal.Signo)) // it fails only if the thread was killed
	}
}

// siKernel is the si_code of a signal from force_sig.
const siKernel = 0x80

func ptrace(request, tid int, address, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// awaitSignal returns why a seized thread has stopped, unless it has died. It polls, since another goroutine may be waiting for the process.
func awaitSignal(tid int) (signal unix.Siginfo, stopped bool) {
	for {
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&signal)), 0, 0); errno == 0 {
			return signal, true
		}
		if state := procfs.Status(tid, "State"); state == "" || state[0] == 'Z' || state[0] == 'X' {
			if procfs.ProcessOf(tid) != tid { // its process cannot end until its tracer has reaped it
				_, _ = unix.Wait4(tid, nil, unix.WALL, nil)
			}
			return signal, false
		}
		if !procfs.HasSignal(tid, "SigPnd", unix.SIGTRAP) { // it may have taken that before it was seized
			_ = unix.PtraceInterrupt(tid)
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// rewind reports whether a stopped thread has just run the trap at an address, and moves it back there.
func rewind(tid int, at addr.Runtime) bool {
	const x86PC = 128 // in struct user, also for a 32-bit program
	var info struct { // the start of struct ptrace_syscall_info
		_  [8]byte
		pc addr.Runtime
	}
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if runtime.GOARCH == "arm64" {
		return info.pc == at
	}
	return info.pc == at+1 && ptrace(unix.PTRACE_POKEUSR, tid, x86PC, uintptr(at)) == nil
}
