package tracer

import (
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/step"
)

// A point that is AtReturn runs at a breakpoint on its call's return address, when the stack pointer has risen past
// that address. The stack is left as it is, so exceptions and backtraces are not disturbed.

const (
	// maxPopped bounds what a return takes off the stack.
	maxPopped = 256
	// maxAwaited bounds the calls of a thread that have not returned. Past it the older half is forgotten.
	maxAwaited = 1 << 16
)

// awaited is a call whose return is to run a point.
type awaited struct {
	point *Point
	// to is the return address, which lies on the stack at sp. Where it is in a register, sp is just below the stack.
	to, sp uint64
}

// awaitReturn notes the call whose return address is in a thread's link register, or else the last thing on its stack.
func (t *tracer) awaitReturn(th *thread, p *Point, r *step.Regs) {
	link := abiOf(r).link
	pointer, sp := r.Word[link], r.SP()-1
	if link == 0 {
		pointer, sp = th.integer(r.SP(), wordSize(r)), r.SP()
	}
	set, to := step.At(r.Set.CPU(), pointer)
	call := awaited{p, to, sp}
	if !t.breakAtReturn(th, set, to) {
		t.warn("some returns in process %d are not seen: they lead to code that is not mapped from a file, or cannot be probed", th.pid)
		t.doubt(p.ID, "some returns lead to code that cannot be probed")
		return
	}
	if len(th.calls) == maxAwaited {
		t.warn("some returns in process %d are not seen: more than %d calls are in progress", th.pid, maxAwaited)
		t.missReturns("too many calls were in progress")
		th.calls = slices.Delete(th.calls, 0, maxAwaited/2)
	}
	if n := len(th.calls); n == 0 || th.calls[n-1] != call { // else that one was abandoned, as by longjmp
		th.calls = append(th.calls, call)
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
		if !r.Executable || r.shared || !r.isFile() && !s.movedTo[r.Start] || err != nil {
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
	b.awaited = true
	t.settle(th, at, b)
	return b.on
}

// returned removes and returns the points of the calls that have just returned, latest first.
func (th *thread) returned(r *step.Regs) (points []*Point) {
	var sp uint64
	for i := len(th.calls) - 1; i >= 0; i-- {
		call := th.calls[i]
		popped := r.SP() - call.sp
		if call.sp >= r.SP() && call.to == r.PC() && call.sp-r.SP() < maxPopped {
			break // an outer call, which is still in progress
		}
		if call.to != r.PC() || popped > maxPopped {
			continue
		}
		if th.calls = slices.Delete(th.calls, i, i+1); call.sp > sp {
			sp, points = call.sp, nil // Those below it were abandoned.
		}
		if call.sp == sp && !slices.Contains(points, call.point) {
			points = append(points, call.point)
		}
	}
	return points
}
