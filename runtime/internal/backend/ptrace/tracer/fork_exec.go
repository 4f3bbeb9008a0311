package tracer

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

func (t *tracer) processOf(pid int) *process {
	for _, th := range t.threads {
		if th.pid == pid {
			return th.process
		}
	}
	return nil
}

// spaceOf returns the address space of a thread that was just seized. During a vfork, that is one which the tracer
// already knows.
func (t *tracer) spaceOf(pid, tid int) *addressSpace {
	if s := t.spaces.find(tid, t.threads); s != nil {
		return s
	}
	return t.newSpace(pid, tid, true)
}

// handleClone starts to trace the thread or process that a thread has just created.
func (t *tracer) handleClone(parent *thread) {
	var message uint64
	var r step.Regs
	if !ptraceValue(parent, unix.PTRACE_GETEVENTMSG, &message) || !parent.getRegs(&r) {
		return
	}
	if c := abiOf(&r); !parent.call.active { // The call began before the attach.
		parent.noteCall(c, callOf(&r), [6]uint64{r.Word[c.args[0]]}, r.PC(), r.SP())
		parent.call.active = true
	}
	tid, flags := int(message), parent.cloneFlags()
	parent.hasForked = parent.hasForked || flags&unix.CLONE_THREAD == 0
	if t.threads[tid] != nil {
		t.forgetReplacedLeaders()
	}
	if t.threads[tid] != nil || !isTracee(tid) {
		return // The child was adopted, or was killed and reaped, before this stop was handled.
	}
	switch {
	case flags&unix.CLONE_THREAD != 0:
		t.addThread(tid, parent.process)
	case flags&unix.CLONE_VM != 0:
		t.addThread(tid, t.childOf(parent, tid, parent.space))
		t.out.changed(backend.Change{PID: tid, Parent: parent.pid})
	default:
		child := t.addThread(tid, t.childOf(parent, tid, t.forkSpace(parent, tid)))
		t.out.changed(backend.Change{PID: tid, Parent: parent.pid})
		child.pendingReturns = slices.Clone(parent.pendingReturns)
		t.suspendIfDetaching(child)
		t.update(child)
	}
	if flags&unix.CLONE_THREAD == 0 {
		t.threads[tid].threadSlots = maps.Clone(parent.threadSlots)
	}
	if c := parent.call; c.edited || c.edits != nil {
		child := t.threads[tid]
		child.editedClone, child.clonedUntraced = &c, child.clonedUntraced || flags&unix.CLONE_THREAD == 0
	}
	if child := t.threads[tid]; parent.call.inRespite { // The child has inherited that mask.
		child.mask, child.maskChanged = parent.mask, true
	}
	t.handleEarlyStop(tid)
}

func (t *tracer) childOf(parent *thread, pid int, s *addressSpace) *process {
	p := t.newProcess(pid, s)
	p.filters, p.detaching, p.detachAtStop = parent.filters, parent.detaching, parent.detachAtStop
	p.trapHandler, p.mayLackHandler = parent.trapHandler, parent.handlerWasReset || t.mayBeReset(parent)
	return p
}

// cloneFlags returns the flags of the call that a thread is in, as clone(2) would take them.
func (th *thread) cloneFlags() uint64 {
	switch c := &th.call; c.name {
	case sysVfork:
		return unix.CLONE_VM | unix.CLONE_VFORK
	case sysClone:
		return c.args[0]
	case sysClone3:
		return th.integer(c.args[0], 8)
	}
	return 0
}

func (c *call) isCloning() bool { return c.active && c.name.clones() }

// enterClone handles the syscall-enter-stop of a fork or clone. It reports false if the thread must not be resumed.
func (t *tracer) enterClone(th *thread) bool {
	c, flags := &th.call, th.cloneFlags()
	if flags&unix.CLONE_UNTRACED != 0 { // The child would die of the first breakpoint.
		args := c.args
		args[0] &^= unix.CLONE_UNTRACED
		switch {
		case c.name == sysClone3 && th.editMemory(c.args[0], words(8, flags&^unix.CLONE_UNTRACED)):
		case c.name == sysClone && th.allows(c.abi, sysClone, c.next, args[:]...):
			th.setArguments(args)
		default:
			t.parkFor(th, func() { t.detachEarly(th, "it makes a child that cannot be traced") })
			return false
		}
	}
	// The tracer could not open the child's memory to remove breakpoints later, so the child must inherit none.
	switch {
	case flags&unix.CLONE_VM != 0 || th.space.mem == nil:
	case lacksDescriptors():
		c.suspendsBreakpoints = true
		t.suspendBreakpoints(th, whyNoDescriptors)
	case isMemoryDenied(th.tid):
		c.suspendsBreakpoints = true
		t.suspendBreakpoints(th, "the program is not dumpable, so its children cannot be probed")
	}
	return true
}

// endClone puts back the breakpoints that were suspended for a fork or vfork.
func (t *tracer) endClone(th *thread) {
	if th.call.suspendsBreakpoints {
		th.call.suspendsBreakpoints = false
		t.resumeBreakpoints(th)
	}
}

// isMemoryDenied reports whether /proc/PID/mem can no longer be opened. Without CAP_SYS_PTRACE, that is so when the
// process is not dumpable.
func isMemoryDenied(tid int) bool {
	mem, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", tid), os.O_RDWR, 0)
	mem.Close()
	return errors.Is(err, os.ErrPermission)
}

// earlyStop is the first stop of a thread whose creation has not been reported yet.
type earlyStop struct {
	stop
	at time.Time
}

func (t *tracer) handleEarlyStop(tid int) {
	if first, ok := t.earlyStops[tid]; ok {
		delete(t.earlyStops, tid)
		t.handle(first.stop)
	}
}

// adoptOrphans starts to trace the children whose parents were killed before they could report the fork. Their
// breakpoints are found by reading their memory.
func (t *tracer) adoptOrphans() {
	for tid, first := range t.earlyStops {
		if time.Since(first.at) < 10*tick || procfs.ProcessOf(tid) != tid {
			continue
		}
		th := t.addThread(tid, t.newProcess(tid, t.spaceOf(tid, tid)))
		th.readFilters()
		if th.space.users == 1 {
			t.findInheritedBreakpoints(th)
		}
		t.update(th)
		t.handleEarlyStop(tid)
	}
}

// handleExec handles PTRACE_EVENT_EXEC by starting the process afresh. Its other threads have gone, and the one that
// called exec now has the process's id.
func (t *tracer) handleExec(pid int) {
	p := t.newProcess(pid, t.newSpace(pid, pid, false))
	for tid, th := range t.threads {
		if th.pid == pid {
			p.filters, p.detaching, p.detachAtStop = th.filters, th.detaching, th.detachAtStop
			t.forgetThread(tid)
		}
	}
	th := t.addThread(pid, p)
	t.suspendIfDetaching(th)
	if pid == t.seizing {
		th.readFilters()
	}
	th.hasStopped, th.initialized = true, true
	th.setOptions()
	th.noteMask()
	if hasTrap(pid, "SigIgn") {
		th.trapHandler = sigIgnore
	}
	begin := func() {
		t.reportChange(th, true)
		t.update(th)
	}
	if !th.detaching && pid != t.seizing && th.mapsFUSE() {
		t.parkFor(th, func() {
			t.detachFUSEServers()
			begin()
		})
		return
	}
	begin()
	t.resume(th, 0)
}

func isGone(err error) bool { return errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) }
