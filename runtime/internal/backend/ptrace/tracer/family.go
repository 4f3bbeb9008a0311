package tracer

import (
	"errors"
	"fmt"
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

// spaceOf returns the address space of a thread that was just seized. It is known if a vfork is under way.
func (t *tracer) spaceOf(pid, tid int) *space {
	if s := t.spaces.find(tid, t.threads); s != nil {
		return s
	}
	return t.newSpace(pid, tid)
}

// cloned takes in the thread or process that a thread has just made.
func (t *tracer) cloned(parent *thread) {
	var message uint64
	var r step.Regs
	if !transfer(parent, unix.PTRACE_GETEVENTMSG, &message) || !parent.getRegs(&r) {
		return
	}
	if c := abiOf(&r); !parent.call.active { // It began before the thread was watched.
		parent.noteCall(c, callOf(&r), [6]uint64{r.Word[c.args[0]]}, r.PC(), r.SP())
		parent.call.active = true
	}
	tid, flags := int(message), parent.cloneFlags()
	parent.hasForked = parent.hasForked || flags&unix.CLONE_THREAD == 0
	if t.threads[tid] != nil {
		t.dropReplacedLeaders()
	}
	if t.threads[tid] != nil || !isOurs(tid) {
		return // It was adopted, or killed and reaped, before this stop's turn came.
	}
	switch {
	case flags&unix.CLONE_THREAD != 0:
		t.add(tid, parent.process)
	case flags&unix.CLONE_VM != 0:
		t.add(tid, t.childOf(parent, tid, parent.space))
		t.out.changed(backend.Change{PID: tid, Parent: parent.pid})
	default:
		child := t.add(tid, t.childOf(parent, tid, t.forkSpace(parent, tid)))
		t.out.changed(backend.Change{PID: tid, Parent: parent.pid})
		child.calls = slices.Clone(parent.calls)
		t.liftIfLetGo(child)
		t.update(child)
	}
	if c := parent.call; c.edited || c.edits != nil {
		child := t.threads[tid]
		child.cloned, child.untraced = &c, child.untraced || flags&unix.CLONE_THREAD == 0
	}
	t.claim(tid)
}

func (t *tracer) childOf(parent *thread, pid int, s *space) *process {
	p := t.newProcess(pid, s)
	p.filters, p.leaving, p.released = parent.filters, parent.leaving, parent.released
	p.trapHandler, p.doubtful = parent.trapHandler, parent.reset || t.mayBeReset(parent)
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

func (c *call) isCloning() bool { return c.active && c.name >= sysFork && c.name <= sysClone3 }

// beginClone handles the start of a fork or clone. It reports false if the thread is not to be resumed.
func (t *tracer) beginClone(th *thread) bool {
	c, flags := &th.call, th.cloneFlags()
	if flags&unix.CLONE_UNTRACED != 0 { // The child would die of the first breakpoint.
		args := c.args
		args[0] &^= unix.CLONE_UNTRACED
		switch {
		case c.name == sysClone3 && th.editMemory(c.args[0], words(8, flags&^unix.CLONE_UNTRACED)):
		case c.name == sysClone && th.allows(c.abi, sysClone, c.next, args[:]...):
			th.setArguments(args)
		default:
			t.parkFor(th, func() { t.letGo(th, "it makes a child that cannot be traced") })
			return false
		}
	}
	// The child's memory could not be opened to take its breakpoints out, so it must inherit none.
	if flags&unix.CLONE_VM == 0 && th.space.mem != nil && isSealed(th.tid) {
		c.lifted = true
		t.lift(th, "the program is not dumpable, so its children cannot be probed")
	}
	return true
}

// endClone puts back the breakpoints that were lifted for a fork or vfork.
func (t *tracer) endClone(th *thread) {
	if th.call.lifted {
		th.call.lifted = false
		t.unlift(th)
	}
}

// isSealed reports whether the memory of a thread can no longer be opened: without CAP_SYS_PTRACE, if it is not dumpable.
func isSealed(tid int) bool {
	mem, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", tid), os.O_RDWR, 0)
	mem.Close()
	return errors.Is(err, os.ErrPermission)
}

// arrival is the first stop of a thread that is not known yet.
type arrival struct {
	stop
	at time.Time
}

func (t *tracer) claim(tid int) {
	if first, ok := t.unclaimed[tid]; ok {
		delete(t.unclaimed, tid)
		t.handle(first.stop)
	}
}

// adoptOrphans takes in the children whose parents were killed before they could report the fork. Their breakpoints
// are recognized in their memory.
func (t *tracer) adoptOrphans() {
	for tid, first := range t.unclaimed {
		if time.Since(first.at) < 10*tick || procfs.ProcessOf(tid) != tid {
			continue
		}
		th := t.add(tid, t.newProcess(tid, t.spaceOf(tid, tid)))
		th.readFilters()
		if th.space.users == 1 {
			t.recognize(th)
		}
		t.update(th)
		t.claim(tid)
	}
}

// execed starts a process afresh. Its other threads have gone, and the one that called exec has taken its pid.
func (t *tracer) execed(pid int) {
	p := t.newProcess(pid, t.newSpace(pid, pid))
	for tid, th := range t.threads {
		if th.pid == pid {
			p.filters, p.leaving, p.released = th.filters, th.leaving, th.released
			t.drop(tid)
		}
	}
	th := t.add(pid, p)
	t.liftIfLetGo(th)
	if pid == t.seizing {
		th.readFilters()
	}
	th.seen, th.greeted = true, true
	th.equip()
	if th.noteMask(); hasTrap(pid, "SigIgn") {
		th.trapHandler = ignored
	}
	begin := func() {
		t.announce(th, true)
		t.update(th)
	}
	if !th.leaving && pid != t.seizing && th.mapsFUSE() {
		t.parkFor(th, func() {
			t.letFUSEServersGo()
			begin()
		})
		return
	}
	begin()
	t.resume(th, 0)
}

func isGone(err error) bool { return errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) }
