package tracer

import (
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/step"
)

// Matching returns to calls. An AtReturn point runs at a breakpoint on the return address of its call, as gdb's finish
// does. The stack is not changed, so exceptions and backtraces work. But recursion reaches the same address from other
// frames, and longjmp abandons calls. So a call counts as returned only when the stack pointer is just above where it
// was at the entry.

const (
	// maxPopped is the most that a return is assumed to take off the stack.
	maxPopped = 256
	// maxPendingReturns bounds the calls of one thread that have not returned. Beyond it, the older half is forgotten.
	maxPendingReturns = 1 << 16
)

// pendingReturn is a call whose return will run a point.
type pendingReturn struct {
	point *Point
	// to is the return address, which is stored at sp. If it is in a register, sp is one less than the stack pointer.
	to, sp uint64
}

// awaitReturn records the call that a thread has just made. The return address is in the link register, or else on top
// of the stack.
func (t *tracer) awaitReturn(th *thread, p *Point, r *step.Regs) {
	link := abiOf(r).link
	pointer, sp := r.Word[link], r.SP()-1
	if link == 0 {
		pointer, sp = th.integer(r.SP(), wordSize(r)), r.SP()
	}
	set, to := step.At(r.Set.CPU(), pointer)
	call := pendingReturn{p, to, sp}
	if !t.breakAtReturn(th, set, to) {
		t.warn("some returns in process %d are not seen: they lead to code that is not mapped from a file, or cannot be probed", th.pid)
		t.markInexact(p.ID, "some returns lead to code that cannot be probed")
		return
	}
	if len(th.pendingReturns) == maxPendingReturns {
		t.warn("some returns in process %d are not seen: more than %d calls are in progress", th.pid, maxPendingReturns)
		t.markReturnsMissed("too many calls were in progress")
		th.pendingReturns = slices.Delete(th.pendingReturns, 0, maxPendingReturns/2)
	}
	if n := len(th.pendingReturns); n == 0 || th.pendingReturns[n-1] != call { // An equal entry is that of a call abandoned by longjmp.
		th.pendingReturns = append(th.pendingReturns, call)
	}
}

func (t *tracer) breakAtReturn(th *thread, set step.Set, at uint64) bool {
	s := th.space
	b := s.breakpoints[at]
	if b == nil {
		r := s.regionAt(at)
		offset := r.OffsetOf(addr.Runtime(at))
		code := s.unpatched(at)
		_, err := set.Decode(code)
		if !r.Executable || r.Shared || !r.isFile() && !s.movedTo[r.Start] || err != nil {
			return false
		}
		b = &breakpoint{patch: patch{file: r.File, offset: offset}, Original: Original{set, string(code[:len(set.Trap())]), string(code)}}
		b.volatile = r.Writable
		s.breakpoints[at] = b
		if _, known := t.originals[b.file][b.offset]; r.isFile() && !known {
			t.noteOriginal(b.file, b.offset, b.Original)
			t.out.send(&Report{Placed: &Placed{b.file, Hook{b.offset, b.Original}}})
		}
	}
	b.isReturnAddress = true
	t.syncBreakpoint(th, at, b)
	return b.inserted
}

// returned removes the calls that have just returned, and returns their points, latest first.
func (th *thread) returned(r *step.Regs) (points []*Point) {
	var sp uint64
	for i := len(th.pendingReturns) - 1; i >= 0; i-- {
		call := th.pendingReturns[i]
		popped := r.SP() - call.sp
		if call.sp >= r.SP() && call.to == r.PC() && call.sp-r.SP() < maxPopped {
			break // This is an outer call, which is still in progress.
		}
		if call.to != r.PC() || popped > maxPopped {
			continue
		}
		th.pendingReturns = slices.Delete(th.pendingReturns, i, i+1)
		if call.sp > sp {
			sp, points = call.sp, nil // The calls in deeper frames were abandoned.
		}
		if call.sp == sp && !slices.Contains(points, call.point) {
			points = append(points, call.point)
		}
	}
	return points
}
