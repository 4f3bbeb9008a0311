package tracer

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// Evicting scratch pads. A pad lies at addresses that the program may take to be free, as emulators and allocators do
// that map memory at fixed addresses. So the tracer gives up a pad before any call that would replace or change it, and
// maps another at the next hit.

// claimedSpans returns the memory that a call would map, replace, discard or make unfit for code.
func (c *call) claimedSpans() (first, second span) {
	a := c.args
	switch {
	case c.name == sysMremap && a[3]&unix.MREMAP_FIXED != 0:
		return pages(a[0], a[1]), pages(a[4], a[2])
	case c.name == sysMmap && (a[0] != 0 || a[3]&(unix.MAP_FIXED|unix.MAP_FIXED_NOREPLACE) != 0), c.name == sysMunmap, c.name == sysMremap,
		c.name == sysMprotect && a[2]&unix.PROT_EXEC == 0, c.name == sysMadvise && (a[2] == unix.MADV_DONTNEED || a[2] == unix.MADV_FREE):
		return pages(a[0], a[1]), span{}
	}
	return span{}, span{}
}

// claims reports whether those spans overlap a pad at an address.
func (c *call) claims(pad uint64) bool {
	first, second := c.claimedSpans()
	return first.overlaps(pages(pad, scratchPadSize)) || second.overlaps(pages(pad, scratchPadSize))
}

// isClaimed reports whether some thread of an address space is about to claim the memory for a pad.
func (t *tracer) isClaimed(s *addressSpace, pad uint64) bool {
	return t.anyThread(func(th *thread) bool {
		return th.space == s && (th.call.active || th.call.postponed) && th.call.claims(pad)
	})
}

// claimedPad returns a pad that a thread's call claims, or nil.
func (th *thread) claimedPad() *scratchPad {
	for _, a := range th.space.scratchPads {
		if th.call.claims(a.start) {
			return a
		}
	}
	return nil
}

// evictPad gives up a pad for the call that a parked thread is entering. The thread then enters the call again, unless the
// pad is left mapped for the call to act on.
func (t *tracer) evictPad(th *thread) {
	const tries = 100
	s := th.space
	for a := th.claimedPad(); a != nil && th.call.active && th.parked; a = th.claimedPad() {
		a.evicted = true
		for _, b := range s.breakpoints {
			if s.scratchPadAt(b.displaced) == a {
				b.displaced = 0
			}
		}
		for i, empty := 0, false; i < tries && !empty && th.tid != noTID; i++ {
			time.Sleep(time.Duration(i) * 100 * time.Microsecond)
			t.withOthersStopped(th, func() { empty = t.vacate(s, a) })
		}
		s.scratchPads = slices.DeleteFunc(s.scratchPads, func(other *scratchPad) bool { return other == a })
		if th.call.name == sysMmap && !a.pinned && th.tid != noTID {
			th.parked = t.callFirst(th, sysMunmap, a.start, scratchPadSize)
		}
	}
}

// vacate moves the parked threads that are at the start of a copy back to the original, and reports whether that leaves
// the pad empty. Any other thread leaves it as soon as it runs.
func (t *tracer) vacate(s *addressSpace, a *scratchPad) bool {
	empty := true
	for _, th := range t.threads {
		var r step.Regs
		switch {
		case th.space != s || !th.parked || !th.getRegs(&r) || s.scratchPadAt(r.PC()) != a:
		case (r.PC()-a.start)%step.MaxCode == 0:
			th.undoDisplaced(new(siginfo))
		default:
			empty = false
		}
	}
	return empty
}

// callFirst makes a thread execute another call in place of the one that it is entering, if seccomp allows that, and moves
// it back to the instruction. It reports false if the thread was killed.
func (t *tracer) callFirst(th *thread, name sysName, args ...uint64) bool {
	c := &th.call
	var saved step.Regs
	if !th.allows(c.abi, name, c.next, append(slices.Clone(args), c.args[len(args):]...)...) || !th.getRegs(&saved) {
		return true
	}
	r := saved
	for i, value := range args {
		r.Word[c.abi.args[i]] = value
	}
	th.setRegs(&r)
	host.setCallNumber(th, c.abi.numbers[name])
	_, alive := t.finishCall(th)
	saved.Word[c.abi.number] = c.number
	saved.SetPC(c.next - max(c.abi.insnSize, uint64(len(saved.Set.Trap()))))
	c.postponed = true
	return alive && th.setRegs(&saved)
}
