package tracer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/ptrace/step"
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
func (t *tracer) spaceOf(tid int) *space {
	const compareVM = 1 // KCMP_VM
	for _, th := range t.threads {
		if th.tid != th.pid || th.exiting {
			continue
		}
		if order, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(tid), uintptr(th.tid), compareVM, 0, 0, 0); errno == 0 && order == 0 {
			return th.space
		}
	}
	return t.newSpace(tid)
}

// cloned takes in the thread or process that a thread has just made.
func (t *tracer) cloned(parent *thread) {
	var message uint64
	var r step.Regs
	if !transfer(parent, unix.PTRACE_GETEVENTMSG, &message) || !parent.getRegs(&r) {
		return
	}
	tid, flags := int(message), parent.cloneFlags(&r)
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
		t.update(child)
	}
	t.claim(tid)
}

func (t *tracer) childOf(parent *thread, pid int, s *space) *process {
	p := newProcess(pid, s)
	p.trapHandler, p.doubtful = parent.trapHandler, parent.reset || t.mayBeReset(parent)
	return p
}

// cloneFlags returns the flags of the call that a thread is in, as clone(2) would take them.
func (th *thread) cloneFlags(r *step.Regs) uint64 {
	c := abiOf(r)
	switch callOf(r) {
	case c.vfork:
		return unix.CLONE_VM
	case c.clone:
		return argument(r, 0)
	case c.clone3:
		var flags [8]byte
		th.read(argument(r, 0), flags[:])
		return binary.LittleEndian.Uint64(flags[:])
	}
	return 0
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
		th := t.add(tid, newProcess(tid, t.spaceOf(tid)))
		if th.space.users == 1 {
			t.recognize(th)
		}
		t.update(th)
		t.claim(tid)
	}
}

// execed starts a process afresh. Its other threads have gone, and the one that called exec has taken its pid.
func (t *tracer) execed(pid int) *thread {
	for tid, th := range t.threads {
		if th.pid == pid {
			t.drop(tid)
		}
	}
	th := t.add(pid, newProcess(pid, t.newSpace(pid)))
	th.seen, th.greeted = true, true
	th.equip()
	if th.noteMask(); hasTrap(pid, "SigIgn") {
		th.trapHandler = ignored
	}
	t.announce(th, true)
	t.update(th)
	t.checkPrivileges(th)
	return th
}

// checkPrivileges warns of a program to which the kernel has denied its privileges because it is traced (execve(2)).
func (t *tracer) checkPrivileges(th *thread) {
	path := fmt.Sprintf("/proc/%d/exe", th.tid)
	var file unix.Stat_t
	if os.Geteuid() == 0 || unix.Stat(path, &file) != nil {
		return
	}
	_, err := unix.Getxattr(path, "security.capability", nil)
	if err == nil || file.Mode&unix.S_ISUID != 0 && int(file.Uid) != os.Geteuid() || file.Mode&unix.S_ISGID != 0 && int(file.Gid) != os.Getegid() {
		t.warn("%q is setuid, setgid or has capabilities, and under ptrace it runs without them; trace it as root", procfs.Executable(th.pid))
	}
}

func isGone(err error) bool { return errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) }
