package tracefs

import (
	"maps"
	"slices"

	"probescript/internal/bound"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

var lostSharedSlots = bound.Bound{Kind: bound.About, Why: "the kernel dropped records, so it is not known which calls the threads were in"}

// sharedSlots are the slots of one process that belong to no site. The zero value has none.
type sharedSlots struct {
	ofProcess plan.Slots
	byTID     map[int32]plan.Slots
}

func (s *sharedSlots) ofThread(tid int32) plan.Slots {
	if s.byTID == nil {
		s.byTID = map[int32]plan.Slots{}
	}
	if s.byTID[tid] == nil {
		s.byTID[tid] = plan.Slots{}
	}
	return s.byTID[tid]
}

// ProcessSlots implements plan.SharingMachine.
func (m *machine) ProcessSlots() plan.Slots {
	if m.shared.ofProcess == nil {
		m.shared.ofProcess = plan.Slots{}
	}
	return m.shared.ofProcess
}

// ThreadSlots implements plan.SharingMachine.
func (m *machine) ThreadSlots() plan.Slots { return m.shared.ofThread(m.sample.TID) }

// Count implements plan.SharingMachine.
func (m *machine) Count() { m.counted++ }

// doubtSharedSlots bounds the points that keep such slots, after records were lost.
func (b *tracer) doubtSharedSlots() {
	for _, pr := range b.live {
		for _, p := range pr.points {
			if slices.ContainsFunc(p.Plan.Updates, func(u plan.Update) bool { return u.Slot.IsShared() }) {
				b.inexact(p.ID, lostSharedSlots)
			}
		}
	}
}

// noteSharedSlots takes a record that is no sample, after the processes have.
func (b *tracer) noteSharedSlots(r *perf.Record) {
	switch p := b.processes.byPID[r.PID]; {
	case r.Kind == perf.Lost:
		b.doubtSharedSlots()
	case p == nil:
	case r.Kind == perf.Exec:
		p.shared = sharedSlots{}
	case r.Kind == perf.Exit:
		delete(p.shared.byTID, r.TID)
	case r.Kind == perf.Fork && r.PID != r.Parent:
		if parent := b.processes.byPID[r.Parent]; parent != nil && len(parent.shared.byTID[r.ParentTID]) > 0 {
			maps.Copy(p.shared.ofThread(r.TID), parent.shared.byTID[r.ParentTID])
		}
	}
}

// Counted implements backend.Counter.
func (b *tracer) Counted(id backend.PointID) uint64 {
	b.countsMu.Lock()
	defer b.countsMu.Unlock()
	return b.counts[id]
}

// count adds to that of a point.
func (b *tracer) count(id backend.PointID, n uint64) {
	b.countsMu.Lock()
	defer b.countsMu.Unlock()
	b.counts[id] += n
}
