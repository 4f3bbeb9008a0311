package tracer

import (
	"encoding/binary"
	"math"

	"probescript/internal/cpu"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/ptrace/step"
)

// hit handles a thread at a breakpoint. Its registers are in t.machine, as they were before the trap, and
// its mask has been repaired.
func (t *tracer) hit(th *thread, b *breakpoint) {
	r := &t.machine.regs
	at := r[step.PC]
	if b.on {
		t.runPlans(th, b)
		if t.isHook(th.space, b) {
			t.announced(th, at)
		}
		if err := t.pass(th, b, r); err != nil && !isGone(err) && !isDead(th.tid) {
			t.warn("the probe at %#x is given up in process %d: %v", at, th.pid, err)
			b.failed = true
			t.setBreakpoint(th, at, b, false)
		} else if err != nil {
			return
		}
	}
	transfer(th, setRegs, r)
	if t.repairAction(th); t.threads[th.tid] == th {
		t.resume(th, 0)
	}
}

// pass changes the registers so that the thread goes on as if it had run the instruction of the breakpoint.
func (t *tracer) pass(th *thread, b *breakpoint, r *step.Regs) error {
	in, err := th.space.instruction(r[step.PC], b, r.Long())
	if err != nil || in.Emulate(r, th) {
		return err
	}
	if b.detour == 0 {
		if b.detour, err = t.makeDetour(th, in, r[step.PC]); err != nil {
			return err
		}
	}
	r[step.PC] = b.detour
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
		if t.record, emitted = p.Plan.Run(m, slots, t.record[:0]); !emitted {
			return
		}
		if hit.TID == 0 {
			hit.TID = int32(th.tid)
			th.describe(&hit)
		}
		hit.Point, hit.Data = p.ID, t.record
		t.out.send(&Report{Hit: &hit})
	}
	if b.awaited {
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

// machine is a stopped thread as a plan.Machine.
type machine struct {
	thread *thread
	regs   step.Regs
	now    uint64
	// floats is the area that FXSAVE writes (Intel SDM, volume 1, 10.5.1).
	floats     [512]byte
	haveFloats bool
}

func (m *machine) Now() uint64 { return m.now }

func (m *machine) Reg(r cpu.Reg) (uint64, plan.Fault) {
	const st0At, xmmAt = 32, 160
	c, mask, xmm0, count := cpu.AMD64, uint64(math.MaxUint64), cpu.Reg(17), cpu.Reg(16)
	if !m.regs.Long() {
		c, mask, xmm0, count = cpu.I386, math.MaxUint32, 21, 8
	}
	if row, ok := c.Register(r); ok && row.Saved != cpu.NotSaved {
		return m.regs[row.Saved/8] & mask, plan.OK
	}
	if r-xmm0 >= count && r != cpu.ST0Double && r != cpu.ST0Float {
		return 0, plan.Unsupported
	}
	if m.haveFloats = m.haveFloats || transfer(m.thread, getFPRegs, &m.floats); !m.haveFloats {
		return 0, plan.Unreadable
	}
	le := binary.LittleEndian
	switch st0 := plan.ExtendedFloat(le.Uint64(m.floats[st0At:]), le.Uint16(m.floats[st0At+8:])); r {
	case cpu.ST0Double:
		return math.Float64bits(st0), plan.OK
	case cpu.ST0Float:
		return uint64(math.Float32bits(float32(st0))), plan.OK
	}
	return le.Uint64(m.floats[xmmAt+16*(r-xmm0):]), plan.OK
}

func (m *machine) Read(at uint64, p []byte) (int, plan.Fault) {
	if n := m.thread.read(at, p); n < len(p) {
		return n, plan.Unreadable
	}
	return len(p), plan.OK
}

func (m *machine) Stack(p []byte) int { return m.thread.read(m.regs[step.SP], p) }
