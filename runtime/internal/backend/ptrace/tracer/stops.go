package tracer

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// syscallStop is the stop signal of a system call under PTRACE_O_TRACESYSGOOD.
const syscallStop = unix.SIGTRAP | 0x80

// stop is what a wait said of a thread.
type stop struct {
	tid    int
	status unix.WaitStatus
}

func (s stop) event() int { return int(s.status >> 16) }

// handleNext handles one stop, unless the wait is interrupted. It reports false if there is no thread to wait for.
func (t *tracer) handleNext() bool {
	if t.rung.Swap(false) {
		t.interruptOverdue()
		return true
	}
	if len(t.backlog) == 0 {
		err := t.collect(-1, 0)
		if errors.Is(err, unix.ECHILD) {
			return false
		}
		if err != nil {
			t.adoptOrphans()
			t.dropReplacedLeaders()
			return true
		}
		// The kernel reports threads in a fixed order, so the first few could starve the others.
		if t.waits++; t.waits%4 == 0 && len(t.threads) > 1 {
			t.collectAll()
		}
	}
	s := t.backlog[0]
	t.backlog = t.backlog[1:]
	t.handle(s)
	return true
}

// collectAll adds the stops that are there to the backlog. A wait for any thread looks at each in turn, so when many
// have stopped it is quicker to ask for them by id.
func (t *tracer) collectAll() {
	const many = 32
	for n := 1; t.collect(-1, unix.WNOHANG) == nil; n++ {
		if n != many {
			continue
		}
		for tid := range t.threads {
			_ = t.collect(tid, unix.WNOHANG)
		}
	}
}

// collect adds a stop of a thread to the backlog, or of any if the id is -1.
func (t *tracer) collect(tid, flags int) error {
	var s stop
	var err error
	if s.tid, err = unix.Wait4(tid, &s.status, unix.WALL|flags, nil); err != nil {
		return err
	}
	if s.tid == 0 {
		return unix.EAGAIN
	}
	t.postpone(s)
	return nil
}

// postpone adds a stop to the backlog. A thread leaves a stop by itself only when it is killed, so an earlier one under
// its id is void: the answer to that could reach the thread that has taken the id by an exec.
func (t *tracer) postpone(s stop) {
	if s.event() == unix.PTRACE_EVENT_EXIT || s.event() == unix.PTRACE_EVENT_EXEC {
		t.backlog = slices.DeleteFunc(t.backlog, func(old stop) bool {
			return old.tid == s.tid && old.status.Stopped() && old.event() != unix.PTRACE_EVENT_EXEC
		})
	}
	t.backlog = append(t.backlog, s)
}

// await handles stops until no thread that can stop is still wanted.
func (t *tracer) await(wanted func(*thread) bool) {
	awaited := func(th *thread) bool {
		return th.tid != nobody && !th.exiting && !th.vforking && !t.skips(th) && wanted(th)
	}
	for {
		var queue []*thread
		for _, th := range t.threads {
			if awaited(th) {
				queue = append(queue, th)
			}
		}
		if len(queue) == 0 {
			return
		}
		for looked := time.Now(); len(queue) > 0; {
			switch th := queue[0]; {
			case !awaited(th):
				queue = queue[1:]
			case time.Since(looked) > tick:
				if th.exiting = isDead(th.tid) || !isOurs(th.tid); !th.exiting && !t.noteStuck(th) {
					looked = time.Now()
				}
			case !t.handleNext():
				return
			}
		}
	}
}

func (t *tracer) handle(s stop) {
	th := t.threads[s.tid]
	switch {
	case !s.status.Stopped():
		t.drop(s.tid)
		delete(t.unclaimed, s.tid)
		return
	case s.event() == unix.PTRACE_EVENT_EXEC:
		t.execed(s.tid)
		return
	case th == nil && s.event() == unix.PTRACE_EVENT_EXIT:
		_ = request(unix.PTRACE_CONT, s.tid, 0)
		return
	case th == nil:
		t.unclaimed[s.tid] = arrival{s, time.Now()}
		return
	}
	if !th.equipped && t.mayEquip(th) {
		th.equip()
	}
	if s.event() != unix.PTRACE_EVENT_STOP {
		th.reblock()
	}
	th.onHold, th.stuck = false, false
	if !th.seen {
		t.meet(th)
	}
	th.seen, th.held, th.parked, th.vforking = true, false, false, s.event() == unix.PTRACE_EVENT_VFORK
	switch signal := s.status.StopSignal(); s.event() {
	case unix.PTRACE_EVENT_STOP:
		t.paused(th, signal)
	case unix.PTRACE_EVENT_FORK, unix.PTRACE_EVENT_VFORK, unix.PTRACE_EVENT_CLONE:
		t.cloned(th)
		t.resume(th, 0)
	case unix.PTRACE_EVENT_EXIT:
		t.audit(th)
		th.exiting = true
		th.do(unix.PTRACE_CONT, 0)
	case unix.PTRACE_EVENT_VFORK_DONE:
		t.endClone(th)
		t.resume(th, 0)
	default:
		if signal == syscallStop {
			t.called(th)
		} else {
			t.signaled(th, signal)
		}
	}
}

// meet handles the first stop of a thread.
func (t *tracer) meet(th *thread) {
	th.noteMask()
	if !th.watched {
		th.readFilters()
	}
	if th.cloned != nil {
		th.undoEdits(th.cloned)
		th.cloned = nil
	}
}

// resume lets a thread go on, with a signal or 0.
func (t *tracer) resume(th *thread, signal unix.Signal) {
	if th.holds > 0 && signal == 0 && !th.leaving {
		th.parked, th.onHold = true, true
		return
	}
	t.guard(th, signal)
	th.resumed = t.clock
	if th.summoned || !th.greeted || (th.leaving && !th.isEscort() || th.halting()) && !th.inKernel() {
		th.interrupt() // Any other stop has used up the last one.
	}
	th.do(unix.PTRACE_SYSCALL, signal)
}

// paused handles a thread that is new, was interrupted, or has been stopped or continued by job control.
func (t *tracer) paused(th *thread, signal unix.Signal) {
	if !th.watched && signal == unix.SIGTRAP {
		host.adoptCall(th, 0)
	}
	if th.owesTrap() { // Its mask is as the hit has left it.
		if signal == unix.SIGTRAP || th.leaving || th.halting() {
			th.do(unix.PTRACE_SYSCALL, 0)
		} else {
			th.do(unix.PTRACE_LISTEN, 0)
		}
		return
	}
	th.reblock()
	th.restoreFirstArgument()
	th.summoned, th.prodded = false, false
	if th.noteMask(); !th.greeted {
		t.greet(th)
	}
	if th.leaving {
		t.removeReadOnlyStrays(th)
	}
	switch {
	case th.leaving && signal == unix.SIGTRAP && t.keeps(th), th.isEscort():
		t.goOn(th, signal)
	case th.leaving:
		if th.held = true; th.released {
			t.detachThread(th)
		}
	case th.halting():
		th.parked, th.halted = true, signal
	default:
		t.goOn(th, signal)
	}
}

// goOn resumes a paused thread, unless the signal says that job control has stopped it.
func (t *tracer) goOn(th *thread, signal unix.Signal) {
	if signal == unix.SIGTRAP {
		t.resume(th, 0)
	} else {
		th.do(unix.PTRACE_LISTEN, 0)
	}
}

// signaled handles a thread that is about to take a signal, which may be that of a breakpoint.
func (t *tracer) signaled(th *thread, signal unix.Signal) {
	var info siginfo
	r := &t.machine.regs
	if !transfer(th, unix.PTRACE_GETSIGINFO, &info) || !info.isOf(signal) || !th.getRegs(r) {
		return // It has been killed since, and will report that.
	}
	th.noteIgnored(signal)
	if signal == th.call.surplus {
		th.call.surplus = 0
		t.resume(th, 0)
		return
	}
	if th.restoreSender(&info); signal == unix.SIGTRAP {
		t.noticeReturned(th, r.PC()-host.pastTrap)
	}
	if b, at := th.space.trapAt(r); b != nil && signal == unix.SIGTRAP {
		if info.code == host.trapCode {
			r.SetPC(at)
			th.repairMask()
			t.hit(th, b)
			return
		}
		if th.blocksTrap() { // It has merged with one that was pending, and must stay so.
			r.SetPC(at)
			if th.repairMask(); t.giveAndPause(th, signal) {
				t.hit(th, b)
			}
			return
		}
		// No thread is ever inside an instruction. So the trap has merged with a SIGTRAP that was sent.
		if host.pastTrap > 0 && th.space.isLong(at, b) {
			r.SetPC(at)
			th.setRegs(r)
		}
	}
	if signal == unix.SIGTRAP && info.code == host.trapCode && t.removeStray(th, r) {
		t.hit(th, new(breakpoint))
		return
	}
	if !th.watched {
		host.adoptCall(th, signal)
	}
	if th.space.areaAt(r.PC()) != nil {
		if !info.isFault() && !t.finishDetour(th) {
			return
		}
		th.undoDetour(&info)
		if th.stalled && !info.isFault() { // It is no longer at a stop that can deliver a signal.
			th.resend(info)
			t.resume(th, 0)
			return
		}
		transfer(th, unix.PTRACE_SETSIGINFO, &info)
	}
	if th.beforeSignal(signal); signal == unix.SIGTRAP {
		t.deliverTrap(th, &info)
	} else {
		t.deliver(th, signal)
	}
}
