package tracefs

import (
	"encoding/binary"
	"slices"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// heardHit is the last hit of a confined probe on a CPU, with the samplers that have recorded it. They fire in a row.
type heardHit struct {
	tid    int32
	source *source
	by     []*perf.Sampler
}

// handle takes each record of the stream.
func (b *tracer) handle(r *perf.Record) {
	if r.AfterGap || b.processes.slots > maxSlots {
		if b.processes.forgetAll(); r.AfterGap && !b.gapped {
			b.doubtSharedSlots()
		}
		b.forgetful, b.gapped = true, true
	}
	if r.Kind != perf.Sample {
		b.noteTask(r)
		return
	}
	src := sourceOf(r)
	if src == nil {
		return
	}
	process := b.processOf(src, r)
	if process == nil || b.repeats(src, r) {
		return
	}
	b.machine.load(src, r)
	b.machine.shared = &process.shared
	b.hit = backend.Hit{PID: r.PID, TID: r.TID, CPU: r.CPU, Time: r.Time, Data: b.hit.Data}
	if isTracepoint(src.at) {
		copy(b.hit.Comm[:], b.names.of(r.TID, r.CPU))
	} else {
		copy(b.hit.Comm[:], src.text(r.Raw, 0))
	}
	for _, p := range src.points {
		var slots plan.Slots
		if p.stateful {
			if r.AfterGap { // the record that set or cleared its slot may be missing
				p.dropped++
				continue
			}
			slots = process.slotsOf(p.Site, src.at.InKernel())
		}
		if p.calls != nil {
			p.calls.see(p, &b.machine, slots)
		}
		before := len(slots)
		var emitted bool
		b.machine.counted = 0
		b.hit.Data, emitted = p.run(&b.machine, slots, b.hit.Data[:0])
		b.processes.slots += len(slots) - before
		if emitted {
			b.hit.Point = p.ID
			b.config.Deliver(&b.hit)
		}
		counted := b.machine.counted > 0
		if counted {
			b.count(p.ID, b.machine.counted)
		}
		if p.calls != nil {
			p.calls.ran(p, emitted || counted, b.forgetful)
		} else if p.stateful && p.Plan.Emit && process.missed(p.Site) {
			if b.inexact(p.ID, forgottenSlot); !emitted {
				p.dropped++
			}
		}
	}
}

// noteTask takes a record that is no sample.
func (b *tracer) noteTask(r *perf.Record) {
	for _, last := range b.heard {
		if last.tid == r.TID && r.Kind != perf.Rename {
			last.source = nil
		}
	}
	b.processes.note(r)
	b.noteSharedSlots(r)
	b.names.note(r)
	if r.Kind == perf.Lost {
		b.lostForks = true
		for _, pr := range b.live {
			b.judgeScope(pr, false)
		}
	}
}

// processOf returns the process of a sample, or nil if it is not traced. The kernel also runs as the idle task, and as
// threads that have been reaped, whose ids perf gives as -1: it puts those right.
func (b *tracer) processOf(src *source, r *perf.Record) *process {
	if r.Sampler.Inherited {
		return b.processes.heir(r.PID, r.Time)
	}
	if !src.at.InKernel() {
		return b.processes.traced(r.PID)
	}
	const commonPID = 4
	tid := int32(binary.LittleEndian.Uint32(r.Raw[commonPID:]))
	if tid == 0 && b.config.Everyone {
		b.processes.follow(0)
		return b.processes.byPID[0]
	}
	if r.TID < 0 && b.firstNamespace {
		r.TID = tid
	}
	if r.PID < 0 { // the main thread is the last to be reaped
		r.PID = max(r.TID, 0)
	}
	return b.processes.traced(r.PID)
}

// repeats reports whether a sample is of a hit that was recorded already.
func (b *tracer) repeats(src *source, r *perf.Record) bool {
	// A thread may have inherited a sampler and have been given another.
	if src.batch.inherited {
		if b.heard[r.CPU] == nil {
			b.heard[r.CPU] = new(heardHit)
		}
		last := b.heard[r.CPU]
		if last.tid == r.TID && last.source == src && !slices.Contains(last.by, r.Sampler) {
			last.by, src.doubled = append(last.by, r.Sampler), true
			return true
		}
		*last = heardHit{r.TID, src, append(last.by[:0], r.Sampler)}
	}
	// Of two events at one instruction, the newer fires first.
	hit := threadProbe{r.TID, src.probe}
	if old := src.batch.replaces; old != nil {
		old.taken[hit] = true
	} else if src.batch.taken[hit] {
		delete(src.batch.taken, hit)
		return true
	}
	return false
}
