package tracer

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/step"
)

// hit runs the plans of a breakpoint, and steps the thread past it. t.machine must hold the registers as they were
// before the trap, and the signal mask must have been repaired.
func (t *tracer) hit(th *thread, b *breakpoint) {
	r := &t.machine.regs
	at := r.PC()
	if host.pcAfterTrap > 0 {
		// If the tracer is killed now, the thread goes on without the signal, which wait4 has consumed (wait_task_stopped in
		// kernel/exit.c). It must not do so in the middle of the instruction.
		th.setRegs(r)
	}
	if b.failed && !b.inserted { // The program may have overwritten the trap, and later written it back.
		th.space.replace(at, b.Set.Trap(), b.Code)
	}
	if repeats := th.isRepeat(frameLocation{at, r.SP()}); b.inserted && !repeats {
		t.runPlans(th, b)
		t.handleHook(th, b)
	}
	if b.inserted {
		switch err := t.stepOver(th, b, r); {
		case err == nil:
		case isGone(err) || isDead(th.tid):
			return
		case errors.Is(err, errNotDisplaceable):
			t.stepInPlace(th, b, *r)
			return
		default:
			t.warn("the probe at %#x is removed from process %d: %v", at, th.pid, err)
			t.markMissed(th, b, "ptrace cannot step over the instruction")
			b.failed = true
			t.setBreakpoint(th, at, b, false)
		}
	}
	th.setRegs(r)
	t.endHit(th)
}

// endHit resumes a thread after a trap.
func (t *tracer) endHit(th *thread) {
	t.repairAction(th)
	if t.threads[th.tid] == th {
		t.resume(th, 0)
	}
}

// errNotDisplaceable means that an instruction can run only at its own address.
var errNotDisplaceable = errors.New("the instruction cannot be copied")

// stepOver gets a thread past the instruction of a breakpoint by changing its registers. It either emulates the
// instruction or points the pc at a displaced copy.
func (t *tracer) stepOver(th *thread, b *breakpoint, r *step.Regs) error {
	if r.Set != b.Set {
		return fmt.Errorf("the code there is %v, and its file does not say so", r.Set)
	}
	in, err := th.space.instruction(r.PC(), b)
	switch {
	case err != nil:
		return err
	case in.RunTo() != 0, // A signal could find the thread in the middle of its copy.
		in.MayCallOrReturn() && host.hasShadowStack(th):
		return errNotDisplaceable
	case in.Emulate(r, &t.machine):
		return nil
	case b.displaced == 0 && !b.inPlace:
		b.displaced, err = t.displace(th, in, r)
		if isGone(err) || errors.Is(err, errClaimed) {
			return err
		}
		b.inPlace = err != nil
	}
	if b.inPlace {
		return errNotDisplaceable
	}
	r.SetPC(b.displaced)
	return nil
}

func (t *tracer) runPlans(th *thread, b *breakpoint) {
	m := &t.machine
	m.thread, m.now, m.haveFloats = th, perf.Now(), false
	hit := backend.Hit{PID: int32(th.pid), Time: m.now}
	run := func(p *Point) {
		slots := th.slots[p.Site]
		if slots == nil && len(p.Plan.Updates) > 0 {
			slots = plan.Slots{}
			th.slots[p.Site] = slots
		}
		var emitted bool
		m.running = p.ID
		t.record, emitted = p.Plan.Run(m, slots, t.record[:0])
		if !emitted {
			return
		}
		if hit.TID == 0 {
			hit.TID = int32(th.tid)
			th.describe(&hit)
		}
		hit.Point, hit.Data = p.ID, t.record
		t.out.send(&Report{Hit: &hit})
	}
	if b.isReturnAddress {
		for _, p := range th.returned(&m.regs) {
			run(p)
		}
	}
	for _, p := range t.points[b.file][b.offset] {
		if p.AtReturn {
			t.awaitReturn(th, p, &m.regs)
		} else {
			run(p)
		}
	}
}

// machine presents a stopped thread as a plan.Machine and a step.Machine.
type machine struct {
	*thread
	regs step.Regs
	now  uint64
	// running is the point whose plan runs.
	running backend.PointID
	// floats are the vector registers, as the kernel lays them out.
	floats     [528]byte
	haveFloats bool
}

func (m *machine) Now() uint64 { return m.now }

func (m *machine) Reg(r arch.Reg) (uint64, plan.Fault) {
	c := m.regs.Set.CPU()
	if row, ok := c.Register(r); ok && row.Saved != arch.NotSaved {
		return m.regs.Word[row.Saved/8] & (math.MaxUint64 >> (64 - 8*c.WordSize)), plan.OK
	}
	if c == arch.AMD64 && r == arch.FSBase {
		const fsBase = 21 // in user_regs_struct
		return m.regs.Word[fsBase], plan.OK
	}
	if c == arch.ARM64 && r == arch.TPIDR {
		var pointer uint64
		if ptraceRegset(m.thread, unix.PTRACE_GETREGSET, unix.NT_ARM_TLS, &pointer) == 0 {
			return 0, plan.Unsupported
		}
		return pointer, plan.OK
	}
	return host.float(m, r)
}

func (m *machine) Read(at uint64, p []byte) (int, plan.Fault) {
	if n := m.read(at, p); n < len(p) {
		return n, plan.Unreadable
	}
	return len(p), plan.OK
}

func (m *machine) Stack(p []byte) int { return m.read(m.regs.SP(), p) }
