package tracer

import (
	"cmp"
	"math"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// A detour is a copy of an instruction, followed by a jump back. Detours lie in areas that the program is made to
// map, near their instructions so that operands stay in reach. The program does not see a thread in one: before a
// signal is delivered, the thread is taken to either end.

const areaSize = 64 << 10

// detour is the address of an instruction, and the Exit of its step.Copy.
type detour struct{ origin, exit uint64 }

type area struct {
	start uint64
	// near is the address that it was mapped for.
	near uint64
	// detours has one for each step.MaxCode bytes.
	detours []detour
	// made is the tracer's clock when it was mapped.
	made uint64
	// pinned says that a signal handler may return into it.
	pinned bool
}

func (s *space) areaAt(at uint64) *area {
	for _, a := range s.areas {
		if at-a.start < areaSize {
			return a
		}
	}
	return nil
}

// exitAt returns where a thread is to go on that has come to the breakpoint at the end of a detour, or 0.
func (s *space) exitAt(at uint64) uint64 {
	if a := s.areaAt(at); a != nil && (at-a.start)/step.MaxCode < uint64(len(a.detours)) {
		if d := a.detours[(at-a.start)/step.MaxCode]; d.exit != 0 && at%step.MaxCode == d.exit {
			return d.origin + d.exit
		}
	}
	return 0
}

// makeDetour copies the instruction that a thread is at, and returns where to.
func (t *tracer) makeDetour(th *thread, in step.Inst, r *step.Regs) (uint64, error) {
	a, err := t.areaNear(th, r.PC())
	if err != nil {
		return 0, err
	}
	to := a.start + uint64(len(a.detours))*step.MaxCode
	copied, ok := in.Relocate(r, to)
	if !ok || !th.space.poke(to, copied.Code) {
		return 0, errNoDetour
	}
	a.detours = append(a.detours, detour{r.PC(), copied.Exit})
	return to, nil
}

func (t *tracer) areaNear(th *thread, at uint64) (*area, error) {
	within := func(other uint64) bool { return max(at, other)-min(at, other) < host.reach }
	for _, a := range th.space.areas {
		if len(a.detours) < areaSize/step.MaxCode && (within(a.start) || host.anywhere && within(a.near)) {
			return a, nil
		}
	}
	start, err := t.inject(th, sysMmap,
		th.space.gapNear(at), areaSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, math.MaxUint64, 0)
	if err != nil {
		return nil, err
	}
	t.clock++
	a := &area{start: start, near: at, made: t.clock}
	th.space.areas = append(th.space.areas, a)
	return a, nil
}

// gapNear returns a free place for an area within reach of an address, or 0. That is the highest below the address,
// since heaps grow on the other side, or else the highest above it.
func (s *space) gapNear(at uint64) uint64 {
	var below, above uint64
	previous := uint64(areaSize) // Lower addresses may be forbidden, by vm.mmap_min_addr.
	for _, r := range s.readMaps() {
		start, end := uint64(r.Start), uint64(r.End)
		switch top := min(start, (at+host.reach)&^(areaSize-1)); {
		case top < previous+areaSize:
		case top > at:
			above = top - areaSize
		case at-top+areaSize < host.reach:
			below = top - areaSize
		}
		previous = max(previous, end)
	}
	return cmp.Or(below, above)
}

// finishDetour steps a thread out of its detour. It is false if the thread was killed.
func (t *tracer) finishDetour(th *thread) bool {
	const longest = 5               // instructions; only one that faults takes more steps
	defer th.blockSignals(faults)() // Each step raises SIGTRAP.
	th.unrepaired, th.stalled = th.trapHandler == ignored, false
	defer th.resendTrap()
	var r step.Regs
	for range longest {
		if !th.getRegs(&r) || th.space.areaAt(r.PC()) == nil {
			break
		}
		if next := th.space.exitAt(r.PC()); next != 0 {
			r.SetPC(next)
			return th.setRegs(&r)
		}
		if signal, alive := t.runBriefly(th, unix.PTRACE_SINGLESTEP); !alive || signal == 0 {
			return alive
		}
	}
	return true
}

// undoDetour takes a thread back to its instruction if the copy has faulted or stalled. A
// thread that is further into a detour stays there.
func (th *thread) undoDetour(info *siginfo) {
	var r step.Regs
	th.getRegs(&r)
	a := th.space.areaAt(r.PC())
	if a == nil {
		return
	}
	offset := r.PC() - a.start
	if offset%step.MaxCode != 0 {
		a.pinned = true
		return
	}
	origin := a.detours[offset/step.MaxCode].origin
	if info.isFault() && info.address == r.PC() {
		info.address = origin
	}
	r.SetPC(origin)
	th.suspendAt(spot{origin, r.SP()})
	th.setRegs(&r)
}
