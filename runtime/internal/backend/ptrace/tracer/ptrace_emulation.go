package tracer

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// LeakSanitizer and Breakpad create a helper with CLONE_UNTRACED, which attaches to the program's threads only to stop
// them and read their registers. Its calls of ptrace and wait fail, because those threads already have a tracer. The
// tracer emulates the calls and replaces their results, so that it need not detach and the trace has no gap.

// emulatedAttach is the state of a thread to which such a helper believes that it has attached.
type emulatedAttach struct {
	// emulatedTracer is the helper, or nil.
	emulatedTracer *process
	// alias is the thread's id in the helper's PID namespace. reported is set once a wait has returned that id.
	alias    int32
	reported bool
}

// registerSets maps the older requests that read registers to the equivalent set of PTRACE_GETREGSET.
var registerSets = map[uint64]uintptr{getRegs: unix.NT_PRSTATUS, getFPRegs: unix.NT_PRFPREG, getFPXRegs: unix.NT_PRXFPREG}

// emulateCall handles the exit of a helper's call of ptrace or wait. It reports false if the thread must not be
// resumed.
func (t *tracer) emulateCall(th *thread) bool {
	c := &th.call
	if c.name == sysWait {
		t.emulateWait(th)
		return true
	}
	target := t.threadInNamespace(th, c.args[1])
	switch {
	case target == nil || target.process == th.process:
	case c.args[0] == unix.PTRACE_ATTACH && target.emulatedTracer == nil:
		t.parkFor(th, func() { t.emulateAttach(th, target) })
		return false
	case target.emulatedTracer == th.process:
		th.setResult(t.emulateRequest(th, target))
	}
	return true
}

// emulateAttach parks the target of a helper's PTRACE_ATTACH.
func (t *tracer) emulateAttach(th, target *thread) {
	target.emulatedAttach = emulatedAttach{emulatedTracer: th.process, alias: int32(th.call.args[1])}
	if !target.parked {
		target.requestStop()
	}
	t.await(func(other *thread) bool { return other == target && !other.parked })
	if target.tid != noTID && !target.exiting {
		th.setResult(0)
	} else {
		target.emulatedTracer = nil
		th.setResult(errnoResult(unix.ESRCH))
	}
}

func (t *tracer) emulateWait(th *thread) {
	id, status := int32(th.call.args[0]), th.call.args[1]
	for _, target := range t.threads {
		if target.emulatedTracer == th.process && !target.reported && (id == target.alias || id == -1) {
			target.reported = true
			th.Store(status, words(4, uint64(unix.SIGSTOP)<<8|0x7f))
			th.setResult(int64(target.alias))
			return
		}
	}
}

// emulateRequest carries out a helper's request on a thread to which it has attached, and returns the result.
func (t *tracer) emulateRequest(th, target *thread) int64 {
	op, address, data, size := th.call.args[0], th.call.args[2], th.call.args[3], th.call.abi.wordSize
	registers := new([32 << 10]byte)
	var answer []byte
	switch set, isSet := registerSets[op]; {
	case op == unix.PTRACE_DETACH, op == unix.PTRACE_CONT:
		target.emulatedTracer = nil
		t.unpark(target.space)
		return 0
	case op == unix.PTRACE_KILL:
		_ = unix.Tgkill(target.pid, target.tid, unix.SIGKILL)
		return 0
	case isSet:
		answer = registers[:ptraceRegset(target, unix.PTRACE_GETREGSET, set, registers)]
	case op == unix.PTRACE_GETREGSET:
		n := ptraceRegset(target, unix.PTRACE_GETREGSET, uintptr(address), registers)
		if n == 0 {
			return errnoResult(unix.EINVAL)
		}
		answer = registers[:min(uint64(n), th.integer(data+uint64(size), size))]
		th.Store(data+uint64(size), words(size, uint64(len(answer))))
		data = th.integer(data, size)
	case op == unix.PTRACE_PEEKTEXT, op == unix.PTRACE_PEEKDATA:
		if code := target.space.unpatched(address); len(code) >= size {
			answer = code[:size]
		}
	case op == unix.PTRACE_PEEKUSR && size == 8:
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(op), uintptr(target.tid), uintptr(address), uintptr(unsafe.Pointer(registers)), 0, 0)
		if errno == 0 {
			answer = registers[:size]
		}
	}
	if len(answer) == 0 || !th.Store(data, answer) {
		return errnoResult(unix.EIO)
	}
	return 0
}

// endEmulatedAttaches resumes the threads that a helper has left attached when it exited.
func (t *tracer) endEmulatedAttaches(helper *process) {
	spaces := map[*addressSpace]bool{}
	for _, th := range t.threads {
		if th.emulatedTracer == helper {
			th.emulatedTracer, spaces[th.space] = nil, true
		}
	}
	for s := range spaces {
		t.unpark(s)
	}
}
