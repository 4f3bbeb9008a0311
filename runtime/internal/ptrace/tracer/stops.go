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
	if len(t.backlog) == 0 {
		err := t.collect(0)
		if errors.Is(err, unix.ECHILD) {
			return false
		}
		if err != nil {
			t.adoptOrphans()
			return true
		}
		// The kernel reports threads in a fixed order, so the first few could starve the others.
		for len(t.threads) > 1 && t.collect(unix.WNOHANG) == nil {
			continue
		}
	}
	s := t.backlog[0]
	t.backlog = t.backlog[1:]
	t.handle(s)
	return true
}

// collect adds a stop to the backlog.
func (t *tracer) collect(flags int) error {
	var s stop
	var err error
	if s.tid, err = unix.Wait4(-1, &s.status, unix.WALL|flags, nil); err != nil {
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
	for looked := time.Now(); ; {
		late := time.Since(looked) > tick
		if late {
			looked = time.Now()
		}
		waiting := t.leaving && len(t.unclaimed)+len(t.backlog) > 0
		for _, th := range t.threads {
			if !th.exiting && !th.vforking && wanted(th) {
				th.exiting, waiting = late && (isDead(th.tid) || !isOurs(th.tid)), true
				if !late {
					break
				}
			}
		}
		if !waiting || !t.handleNext() {
			return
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
		t.resume(t.execed(s.tid), 0)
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
	if !th.seen {
		th.noteMask()
	}
	th.seen, th.held, th.parked, th.vforking = true, false, false, s.event() == unix.PTRACE_EVENT_VFORK
	switch signal := s.status.StopSignal(); s.event() {
	case unix.PTRACE_EVENT_STOP:
		t.paused(th, signal)
	case unix.PTRACE_EVENT_FORK, unix.PTRACE_EVENT_VFORK, unix.PTRACE_EVENT_CLONE:
		t.cloned(th)
		t.resume(th, 0)
	case unix.PTRACE_EVENT_EXIT:
		th.exiting = true
		th.do(unix.PTRACE_CONT, 0)
	case unix.PTRACE_EVENT_VFORK_DONE:
		t.resume(th, 0)
	default:
		if signal == syscallStop {
			t.called(th)
		} else {
			t.signaled(th, signal)
		}
	}
}

// resume lets a thread go on, with a signal or 0.
func (t *tracer) resume(th *thread, signal unix.Signal) {
	th.resumed = t.clock
	switch {
	case th.holds > 0 && signal == 0 && !t.leaving:
		th.parked = true
	case t.leaving || th.halting() || !th.greeted || th.pausing:
		th.do(unix.PTRACE_INTERRUPT, 0) // Any other stop has used up the last one.
		th.do(unix.PTRACE_CONT, signal)
	case th.stopsAtCalls():
		th.do(unix.PTRACE_SYSCALL, signal)
	default:
		th.do(unix.PTRACE_CONT, signal)
	}
}

func (th *thread) stopsAtCalls() bool { return th.loading || th.space.blind || th.watched() }

// paused handles a thread that is new, was interrupted, or has been stopped or continued by job control.
func (t *tracer) paused(th *thread, signal unix.Signal) {
	if th.pausing = false; signal == unix.SIGTRAP {
		host.hideInterruption(th, 0)
	}
	if th.owesTrap() { // Its mask is as the hit has left it.
		if t.leaving || th.halting() {
			th.do(unix.PTRACE_CONT, 0)
		} else {
			t.goOn(th, signal)
		}
		return
	}
	if th.noteMask(); !th.greeted {
		t.greet(th)
	}
	switch {
	case t.leaving:
		th.held = true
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
	if b, at := th.space.trapAt(r); b != nil && signal == unix.SIGTRAP {
		if info.code == host.trapCode {
			r.SetPC(at)
			th.repairMask()
			t.hit(th, b)
			return
		}
		if th.watched() && th.blocksTrap() { // It has merged with one that was pending, and must stay so.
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
	if th.space.areaAt(r.PC()) == nil {
		host.hideInterruption(th, signal)
	} else {
		if !info.isFault() && !t.finishDetour(th) {
			return
		}
		th.undoDetour(&info)
		transfer(th, unix.PTRACE_SETSIGINFO, &info)
	}
	if signal == unix.SIGTRAP {
		t.deliverTrap(th, &info)
	} else {
		t.deliver(th, signal)
	}
}
