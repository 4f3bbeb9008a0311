package tracer

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// Every thread stops at the entry and the exit of every system call. A tracer without privileges has no cheaper way to
// learn when a program maps code, blocks SIGTRAP, installs a seccomp filter or calls ptrace itself.

// call is the system call that a thread is in, or the last one that it was in.
type call struct {
	abi    *abi
	name   sysName
	number uint64
	args   [6]uint64
	// argsAt is the address of its arguments if they are in memory, as those of socketcall are, and otherwise 0.
	argsAt uint64
	// next is the address after its instruction. With sp, it tells a restart of this call from a new call.
	next, sp uint64
	// active is set between its entry and its exit. The thread will then stop before it runs any more code.
	active bool
	// restarting is set if it has exited in order to be restarted, which happens unless a signal handler runs.
	restarting bool
	// restartCode is the result with which it asked for the restart.
	restartCode int64
	// postponed is set if the tracer has moved the thread back to its instruction before it could run.
	postponed bool
	// inRespite is set if it began with the signals of fast timers blocked.
	inRespite bool
	// lingers is set if the thread stays attached for the restart, although its process is detaching.
	lingers bool
	timing
	progress
	queries
	// edited is set if the tracer has changed its argument registers, and edits lists the changes to memory. Both are
	// undone at its exit.
	edited bool
	edits  []edit
	// suspendsBreakpoints is set if the breakpoints are suspended until it ends.
	suspendsBreakpoints bool
}

// edit records what some memory held before the tracer changed it.
type edit struct {
	at     uint64
	before []byte
}

// syscallInfo is struct ptrace_syscall_info.
type syscallInfo struct {
	op     uint8
	arch   uint32
	pc, sp uint64
	// value is the call's number at the entry, and its result at the exit.
	value uint64
	args  [6]uint64
}

// noteCall starts the record of a thread's call.
func (th *thread) noteCall(c *abi, number uint64, args [6]uint64, next, sp uint64) {
	if c.wordSize == 4 {
		for i := range args {
			args[i] &= math.MaxUint32
		}
	}
	th.call = call{abi: c, name: c.names[number], number: number, args: args, next: next, sp: sp}
	if th.call.name == sysSocketcall {
		th.call.name, th.call.argsAt = socketCalls[args[0]], args[1]
		for i := range uint64(5) {
			th.call.args[i] = th.integer(args[1]+4*i, 4)
		}
	}
}

// inKernel reports whether a thread is sure to stop before it runs any more code, so that it need not be interrupted.
func (th *thread) inKernel() bool {
	c := &th.call
	return c.active || c.done > 0 || c.extraSignal != 0 || c.lingers && c.restarting
}

// handleSyscallStop handles a syscall-enter-stop or a syscall-exit-stop.
func (t *tracer) handleSyscallStop(th *thread) {
	var info syscallInfo
	if !ptraceValue(th, unix.PTRACE_GET_SYSCALL_INFO, &info) {
		return
	}
	th.callKnown = true
	var goesOn bool
	switch info.op {
	case unix.PTRACE_SYSCALL_INFO_ENTRY:
		goesOn = t.handleEntry(th, &info)
	case unix.PTRACE_SYSCALL_INFO_EXIT:
		goesOn = t.handleExit(th, &info)
		th.lastExit = time.Now()
	}
	if goesOn {
		t.resume(th, 0)
	}
}

// handleEntry handles a syscall-enter-stop. It reports false if the thread must not be resumed.
func (t *tracer) handleEntry(th *thread, info *syscallInfo) bool {
	c := &th.call
	if c.restarting && c.next == info.pc && c.sp == info.sp && (c.number == info.value || c.abi.names[info.value] == sysRestart) {
		c.active, c.restarting = true, false
		return t.handleReentry(th, info.value)
	}
	convention := abis[host.sets[0]]
	if info.arch != convention.arch { // An x86-64 program may make the calls of i386 too.
		convention = abis[host.sets[1]]
	}
	th.noteCall(convention, info.value, info.args, info.pc, info.sp)
	c.active, c.began, c.savedInput = true, time.Now(), th.saveInput(c.name, c.args)
	if th.detaching {
		return t.enterWhileDetaching(th)
	}
	t.beforeLosingAccess(th)
	if th.claimedPad() != nil {
		t.parkFor(th, func() { t.evictPad(th) })
		return false
	}
	switch c.name {
	case sysSigaction:
		if c.args[0] == uint64(unix.SIGTRAP) && len(th.filters) > 0 {
			t.callWithOthersStopped(th, func() bool { return t.runSigaction(th) })
			return false
		}
		return c.args[0] != uint64(unix.SIGTRAP) || t.runSigaction(th)
	case sysFork, sysClone, sysClone3:
		return t.enterClone(th)
	case sysExecve, sysExecveat:
		return t.enterExec(th)
	case sysMmap:
		return t.enterMmap(th)
	case sysPtrace:
		return t.enterPtrace(th)
	case sysPrctl, sysSeccomp:
		if c.name == sysPrctl && c.args[0] == unix.PR_SET_DUMPABLE { // No other thread may fork while this changes.
			t.finishWithOthersStopped(th)
			return false
		}
		return t.enterSeccomp(th)
	case sysTkill:
		return t.enterTgkill(th, c.args[1])
	case sysTgkill:
		return t.enterTgkill(th, c.args[2])
	case sysIoctl:
		t.usesUserfaultfd = t.usesUserfaultfd || uint32(c.args[1]) == uffdioRegister
	}
	return true
}

// handleExit handles a syscall-exit-stop. It reports false if the thread must not be resumed.
func (t *tracer) handleExit(th *thread, info *syscallInfo) bool {
	c, value := &th.call, int64(info.value)
	active, interrupted := c.active, th.interrupted
	c.active, th.interrupted = false, false
	th.noteMask()
	if !active {
		return true
	}
	if info.pc != c.next || info.sp != c.sp { // sigreturn
		th.returnedTo(frameLocation{info.pc, info.sp})
		th.afterHandler()
		return true
	}
	if c.abi.wordSize == 4 && uint32(value) < 0xfffff000 {
		value &= math.MaxUint32
	}
	th.undoEdits(c)
	t.endClone(th)
	switch c.name {
	case sysMmap, sysOldMmap, sysMunmap, sysMprotect, sysMremap, sysMadvise, sysShmat, sysShmdt:
		t.handleRemap(th, value)
	case sysProcessMadvise:
		t.handleProcessMadvise(th)
	case sysWrite, sysWritev, sysPwritev2:
		t.handleWrite(th, value)
	case sysPtrace, sysWait:
		if th.clonedUntraced && !th.detaching {
			return t.emulateCall(th)
		}
	}
	th.hideInterruption(value, interrupted)
	return true
}

// finishCall runs a thread from the entry of a call, which must not block, to its exit. alive is false if the thread
// was killed.
func (t *tracer) finishCall(th *thread) (value int64, alive bool) {
	var r step.Regs
	th.call.active = false
	alive = t.runToCall(th) && th.getRegs(&r)
	return result(&r), alive
}

// setArguments changes the arguments of the call that a thread is entering, until undoEdits.
func (th *thread) setArguments(args [6]uint64) {
	if th.call.argsAt != 0 {
		th.editMemory(th.call.argsAt, words(4, args[:3]...))
		return
	}
	var r step.Regs
	th.getRegs(&r)
	for i, place := range th.call.abi.args {
		if args[i] != th.call.args[i] {
			r.Word[place] = args[i]
		}
	}
	th.call.edited = th.setRegs(&r)
}

// editMemory changes memory that the call which a thread is entering will read, until undoEdits.
func (th *thread) editMemory(at uint64, p []byte) bool {
	e := edit{at, make([]byte, len(p))}
	if !th.Load(at, e.before) || !th.overwrite(at, p) {
		return false
	}
	th.call.edits = append(th.call.edits, e)
	return true
}

// undoEdits puts the arguments of a call back as the program passed them.
func (th *thread) undoEdits(c *call) {
	for _, e := range c.edits {
		th.overwrite(e.at, e.before)
	}
	var r step.Regs
	if c.edited && th.getRegs(&r) {
		for i, place := range c.abi.args {
			if place != c.abi.result {
				r.Word[place] = c.args[i]
			}
		}
		th.setRegs(&r)
	}
	c.edited, c.edits = false, nil
}

// setResult sets the result of the call that a thread has just left, and cancels any restart.
func (th *thread) setResult(value int64) {
	var r step.Regs
	if th.getRegs(&r) {
		r.Word[th.call.abi.result] = uint64(value)
		r.SetPC(th.call.next)
		th.setRegs(&r)
	}
	th.call.restarting, th.call.done, th.call.sent = false, 0, 0
}

func errnoResult(e unix.Errno) int64 { return -int64(e) }
