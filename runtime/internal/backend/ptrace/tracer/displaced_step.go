package tracer

import (
	"cmp"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// Displaced stepping, as in gdb. The thread runs a copy of the instruction, followed by a jump back, so the breakpoint
// stays in place for the other threads. The copies lie in scratch pads that the program is made to map, near enough for
// pc-relative operands. The program never sees a pc in a scratch pad: before a signal is delivered, the thread is
// stepped out of the copy or moved back to the original.

const scratchPadSize = 64 << 10

// displacedCopy holds the address of the original instruction, and the Exit of its step.Copy.
type displacedCopy struct{ origin, exit uint64 }

type scratchPad struct {
	start uint64
	// near is the address of the instruction for which it was mapped.
	near uint64
	// copies has an entry for each slot of step.MaxCode bytes that is in use.
	copies []displacedCopy
	// madeAt is the tracer's generation when it was mapped.
	madeAt uint64
	// pinned is set if a signal handler may return into it, so that it must stay mapped.
	pinned bool
	// evicted is set once it takes no more copies, because the program wants its addresses.
	evicted bool
}

func (s *addressSpace) scratchPadAt(at uint64) *scratchPad {
	for _, a := range s.scratchPads {
		if at-a.start < scratchPadSize {
			return a
		}
	}
	return nil
}

// exitAt returns where a thread goes on after the trap that ends a displaced copy, or 0 if there is no such trap at the
// address.
func (s *addressSpace) exitAt(at uint64) uint64 {
	if a := s.scratchPadAt(at); a != nil && (at-a.start)/step.MaxCode < uint64(len(a.copies)) {
		if d := a.copies[(at-a.start)/step.MaxCode]; d.exit != 0 && at%step.MaxCode == d.exit {
			return d.origin + d.exit
		}
	}
	return 0
}

// errClaimed means that an instruction cannot be copied just now.
var errClaimed = fmt.Errorf("%w: the program is mapping memory where the copy would lie", errNotDisplaceable)

// displace copies the instruction that a thread is at to a scratch pad, and returns the address of the copy.
func (t *tracer) displace(th *thread, in step.Inst, r *step.Regs) (uint64, error) {
	a, err := t.scratchPadNear(th, r.PC())
	if err != nil {
		return 0, err
	}
	to := a.start + uint64(len(a.copies))*step.MaxCode
	copied, ok := in.Relocate(r, to)
	if !ok || !th.space.poke(to, copied.Code) {
		return 0, errNotDisplaceable
	}
	a.copies = append(a.copies, displacedCopy{r.PC(), copied.Exit})
	return to, nil
}

func (t *tracer) scratchPadNear(th *thread, at uint64) (*scratchPad, error) {
	within := func(other uint64) bool { return max(at, other)-min(at, other) < host.reach }
	for _, a := range th.space.scratchPads {
		if !a.evicted && len(a.copies) < scratchPadSize/step.MaxCode && (within(a.start) || host.anywhere && within(a.near)) {
			return a, nil
		}
	}
	gap := th.space.readMaps().gapNear(at, host.reach)
	if t.isClaimed(th.space, gap) {
		return nil, errClaimed
	}
	start, err := t.inject(th, sysMmap, gap, scratchPadSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, math.MaxUint64, 0)
	if err != nil {
		return nil, err
	}
	t.generation++
	a := &scratchPad{start: start, near: at, madeAt: t.generation}
	th.space.scratchPads = append(th.space.scratchPads, a)
	return a, nil
}

// gapNear returns a free address for a scratch pad within reach of an instruction, or 0. The brk heap grows upwards from
// the end of the program, and a mapping in its way would make brk fail. So it takes the top of the nearest gap below the
// instruction, or else the highest free address above it.
func (all regions) gapNear(at, reach uint64) uint64 {
	var below, above uint64
	previous := uint64(scratchPadSize) // Lower addresses may be forbidden, by vm.mmap_min_addr.
	for _, r := range all {
		start, end := uint64(r.Start), uint64(r.End)
		switch top := min(start, (at+reach)&^(scratchPadSize-1)); {
		case top < previous+scratchPadSize:
		case top > at:
			above = top - scratchPadSize
		case at-top+scratchPadSize < reach:
			below = top - scratchPadSize
		}
		previous = max(previous, end)
	}
	return cmp.Or(below, above)
}

// finishDisplaced single-steps a thread out of a displaced copy. It reports false if the thread was killed.
func (t *tracer) finishDisplaced(th *thread) bool {
	const longest = 5                     // No copy has more instructions.
	defer th.blockSignals(faultSignals)() // Each step raises SIGTRAP.
	th.mustIgnoreTrap, th.stalled = th.trapHandler == sigIgnore, false
	defer th.resendTrap()
	var r step.Regs
	for range longest {
		if !th.getRegs(&r) || th.space.scratchPadAt(r.PC()) == nil {
			break
		}
		if next := th.space.exitAt(r.PC()); next != 0 {
			r.SetPC(next)
			return th.setRegs(&r)
		}
		if signal, alive := t.runUntilTrap(th, unix.PTRACE_SINGLESTEP); !alive || signal == 0 {
			return alive
		}
	}
	return true
}

// undoDisplaced moves a thread back to the original instruction if the copy has faulted or blocked. A thread that is
// past the start of the copy stays there, and pins the scratch pad.
func (th *thread) undoDisplaced(info *siginfo) {
	var r step.Regs
	th.getRegs(&r)
	a := th.space.scratchPadAt(r.PC())
	if a == nil {
		return
	}
	offset := r.PC() - a.start
	if offset%step.MaxCode != 0 {
		a.pinned = true
		return
	}
	origin := a.copies[offset/step.MaxCode].origin
	if info.isFault() && info.address == r.PC() {
		info.address = origin
	}
	r.SetPC(origin)
	th.suspendAt(frameLocation{origin, r.SP()})
	th.setRegs(&r)
}
