package tracer

import (
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/ptrace/step"
)

// leave restores every byte and lets go of every thread. Those that cannot stop, being dead or inside vfork, are
// released by the tracer's exit.
func (t *tracer) leave() {
	t.leaving, t.atReturn = true, 0
	clear(t.points)
	t.updateAll()
	t.release(len(t.holding))
	for _, th := range t.threads {
		th.interrupt()
	}
	for more := true; more; more = t.collect(unix.WNOHANG) == nil {
		t.await(func(th *thread) bool { return !th.held })
	}
	for _, th := range t.threads {
		if th.held && len(th.space.areas) > 0 && t.finishDetour(th) {
			th.undoDetour(new(siginfo))
		}
	}
	for _, th := range t.threads {
		if th.held {
			t.unmapAreas(th)
		}
		if th.held && th.trapHandler == ignored && th.unrepaired {
			th.unrepaired = false
			t.syncAction(th)
		}
	}
	for _, th := range t.threads {
		th.do(unix.PTRACE_DETACH, 0)
	}
}

func (t *tracer) unmapAreas(th *thread) {
	for _, a := range th.space.areas {
		if !a.pinned {
			// If it fails, some memory stays mapped that nothing uses.
			_, _ = t.inject(th, func(c *abi) uint64 { return c.munmap }, a.start, areaSize)
		}
	}
	th.space.areas = nil
}

// owesTrap reports whether a thread has hit a breakpoint and has yet to take its SIGTRAP, which would kill it later.
func (th *thread) owesTrap() bool {
	var r step.Regs
	if !th.getRegs(&r) {
		return false
	}
	if b, _ := th.space.trapAt(&r); b == nil {
		return false
	}
	return hasTrap(th.tid, "SigPnd") && !hasTrap(th.tid, "SigBlk")
}
