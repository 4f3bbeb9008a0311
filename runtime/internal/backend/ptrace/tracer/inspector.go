package tracer

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// An inspector is a helper that a program makes with CLONE_UNTRACED in order to stop its threads and read their
// registers, as LeakSanitizer and Breakpad do. Its calls of ptrace and wait fail, since the threads have a tracer. That
// tracer then does what they asked for and replaces the results, so the trace has no gap.

// inspection is the state of a thread that an inspector may have attached to.
type inspection struct {
	inspector *process
	// alias is the id that the inspector knows it by, and reported says that a wait has returned that.
	alias    int32
	reported bool
}

// registerSets are the requests that read what PTRACE_GETREGSET also gives, with the number of that set.
var registerSets = map[uint64]uintptr{getRegs: unix.NT_PRSTATUS, getFPRegs: unix.NT_PRFPREG, getFPXRegs: unix.NT_PRXFPREG}

// answerInspector handles the end of its call of ptrace or wait. It reports false if the thread is not to be resumed.
func (t *tracer) answerInspector(th *thread) bool {
	c := &th.call
	if c.name == sysWait {
		t.answerWait(th)
		return true
	}
	target := t.threadFor(th, c.args[1])
	switch {
	case target == nil || target.process == th.process:
	case c.args[0] == unix.PTRACE_ATTACH && target.inspector == nil:
		t.parkFor(th, func() { t.inspect(th, target) })
		return false
	case target.inspector == th.process:
		th.endCall(t.answerRequest(th, target))
	}
	return true
}

// inspect parks a thread for an inspector.
func (t *tracer) inspect(th, target *thread) {
	target.inspection = inspection{inspector: th.process, alias: int32(th.call.args[1])}
	if !target.parked {
		target.summon()
	}
	if t.await(func(other *thread) bool { return other == target && !other.parked }); target.tid != nobody && !target.exiting {
		th.endCall(0)
	} else {
		target.inspector = nil
		th.endCall(failure(unix.ESRCH))
	}
}

func (t *tracer) answerWait(th *thread) {
	id, status := int32(th.call.args[0]), th.call.args[1]
	for _, target := range t.threads {
		if target.inspector == th.process && !target.reported && (id == target.alias || id == -1) {
			target.reported = true
			th.Store(status, words(4, uint64(unix.SIGSTOP)<<8|0x7f))
			th.endCall(int64(target.alias))
			return
		}
	}
}

// answerRequest returns the result of an inspector's request on a thread that it has attached to.
func (t *tracer) answerRequest(th, target *thread) int64 {
	op, address, data, size := th.call.args[0], th.call.args[2], th.call.args[3], th.call.abi.wordSize
	registers := new([32 << 10]byte)
	var answer []byte
	switch set, isSet := registerSets[op]; {
	case op == unix.PTRACE_DETACH, op == unix.PTRACE_CONT:
		target.inspector = nil
		t.unpark(target.space)
		return 0
	case op == unix.PTRACE_KILL:
		_ = unix.Tgkill(target.pid, target.tid, unix.SIGKILL)
		return 0
	case isSet:
		answer = registers[:transferSet(target, unix.PTRACE_GETREGSET, set, registers)]
	case op == unix.PTRACE_GETREGSET:
		n := transferSet(target, unix.PTRACE_GETREGSET, uintptr(address), registers)
		if n == 0 {
			return failure(unix.EINVAL)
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
		return failure(unix.EIO)
	}
	return 0
}

// endInspections lets the threads go on that an inspector has left attached.
func (t *tracer) endInspections(inspector *process) {
	spaces := map[*space]bool{}
	for _, th := range t.threads {
		if th.inspector == inspector {
			th.inspector, spaces[th.space] = nil, true
		}
	}
	for s := range spaces {
		t.unpark(s)
	}
}
