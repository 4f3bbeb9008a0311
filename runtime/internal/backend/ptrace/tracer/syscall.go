package tracer

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// Every thread stops at both ends of every system call. Nothing cheaper tells a tracer without privileges when a
// program maps code, blocks SIGTRAP, installs a seccomp filter or needs ptrace for itself.

// call is the system call that a thread is in, or was in last.
type call struct {
	abi    *abi
	name   sysName
	number uint64
	args   [6]uint64
	// packed is where its arguments lie, if that is in memory.
	packed uint64
	// next is the address after its instruction.
	next, sp uint64
	// active says that it has begun and not returned, so the thread will stop before it runs any more code.
	active bool
	// restarting says that it has returned in order to begin again, unless a signal handler runs.
	restarting bool
	// restartsBy is the result by which it asked for that.
	restartsBy int64
	// kept says that the thread, which is being let go, stays for that.
	kept bool
	timing
	progress
	inquiry
	// edited says that its arguments were changed, and edits are the changes to memory. Both end with the call.
	edited bool
	edits  []edit
	// lifted says that the breakpoints are lifted for as long as it lasts.
	lifted bool
}

// edit is what some memory held.
type edit struct {
	at     uint64
	before []byte
}

// callInfo is struct ptrace_syscall_info.
type callInfo struct {
	op     uint8
	arch   uint32
	pc, sp uint64
	// value is the call's number at its start, and its result at its end.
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
		th.call.name, th.call.packed = socketCalls[args[0]], args[1]
		for i := range uint64(5) {
			th.call.args[i] = th.integer(args[1]+4*i, 4)
		}
	}
}

// inKernel reports whether a thread will stop before it runs any more code, with no need to interrupt it.
func (th *thread) inKernel() bool {
	c := &th.call
	return c.active || c.done > 0 || c.surplus != 0 || c.kept && c.restarting
}

// called handles a stop at either end of a system call.
func (t *tracer) called(th *thread) {
	var info callInfo
	if !transfer(th, unix.PTRACE_GET_SYSCALL_INFO, &info) {
		return
	}
	th.watched = true
	var goesOn bool
	switch info.op {
	case unix.PTRACE_SYSCALL_INFO_ENTRY:
		goesOn = t.entered(th, &info)
	case unix.PTRACE_SYSCALL_INFO_EXIT:
		goesOn = t.exited(th, &info)
		th.lastExit = time.Now()
	}
	if goesOn {
		t.resume(th, 0)
	}
}

// entered handles the start of a call. It reports false if the thread is not to be resumed.
func (t *tracer) entered(th *thread, info *callInfo) bool {
	c := &th.call
	if c.restarting && c.next == info.pc && c.sp == info.sp && (c.number == info.value || c.abi.names[info.value] == sysRestart) {
		c.active, c.restarting = true, false
		return t.reentered(th, info.value)
	}
	convention := abis[host.sets[0]]
	if info.arch != convention.arch { // An x86-64 program may make the calls of i386 too.
		convention = abis[host.sets[1]]
	}
	th.noteCall(convention, info.value, info.args, info.pc, info.sp)
	c.active, c.began, c.given = true, time.Now(), th.readGiven(c.name, c.args)
	if th.leaving {
		return t.enteredLate(th)
	}
	switch c.name {
	case sysSigaction:
		if c.args[0] == uint64(unix.SIGTRAP) && len(th.filters) > 0 {
			t.callAlone(th, func() bool { return t.watchAction(th) })
			return false
		}
		return c.args[0] != uint64(unix.SIGTRAP) || t.watchAction(th)
	case sysFork, sysClone, sysClone3:
		return t.beginClone(th)
	case sysExecve, sysExecveat:
		return t.beginExec(th)
	case sysMmap:
		return t.beginMmap(th)
	case sysMprotect:
		t.beginMprotect(th)
	case sysPtrace:
		return t.beginPtrace(th)
	case sysPrctl, sysSeccomp:
		if c.name == sysPrctl && c.args[0] == unix.PR_SET_DUMPABLE { // No other thread may be forking.
			t.finishAlone(th)
			return false
		}
		return t.watchFilter(th)
	case sysTkill:
		return t.beginKill(th, c.args[1])
	case sysTgkill:
		return t.beginKill(th, c.args[2])
	case sysIoctl:
		t.paging = t.paging || uint32(c.args[1]) == registerUserFaults
	}
	return true
}

// exited handles the end of a call. It reports false if the thread is not to be resumed.
func (t *tracer) exited(th *thread, info *callInfo) bool {
	c, value := &th.call, int64(info.value)
	active, prodded := c.active, th.prodded
	c.active, th.prodded = false, false
	if th.noteMask(); !active {
		return true
	}
	if info.pc != c.next || info.sp != c.sp { // sigreturn
		th.returnedTo(spot{info.pc, info.sp})
		return true
	}
	if c.abi.wordSize == 4 && uint32(value) < 0xfffff000 {
		value &= math.MaxUint32
	}
	th.undoEdits(c)
	t.endClone(th)
	switch c.name {
	case sysMmap, sysOldMmap, sysMunmap, sysMprotect, sysMremap, sysMadvise:
		t.remapped(th, value)
	case sysPtrace, sysWait:
		if th.untraced && !th.leaving {
			return t.answerInspector(th)
		}
	}
	th.hideInterruption(value, prodded)
	return true
}

// finishCall sees a thread through the call that it is starting, which must not block. It is false if it was killed.
func (t *tracer) finishCall(th *thread) (value int64, alive bool) {
	var r step.Regs
	th.call.active = false
	alive = t.runToCall(th) && th.getRegs(&r)
	return result(&r), alive
}

// setArguments changes those of the call that a thread is starting, until undoEdits.
func (th *thread) setArguments(args [6]uint64) {
	if th.call.packed != 0 {
		th.editMemory(th.call.packed, words(4, args[:3]...))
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

// editMemory changes what the call that a thread is starting will read, until undoEdits.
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

// endCall makes a value the result of the call that a thread has just left, even if that was to be restarted.
func (th *thread) endCall(value int64) {
	var r step.Regs
	if th.getRegs(&r) {
		r.Word[th.call.abi.result] = uint64(value)
		r.SetPC(th.call.next)
		th.setRegs(&r)
	}
	th.call.restarting, th.call.done, th.call.sent = false, 0, 0
}

func failure(e unix.Errno) int64 { return -int64(e) }
