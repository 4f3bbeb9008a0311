package bpf

import (
	"slices"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

// keepStack takes the record of a plan.KeepStack. The caller holds draining.
func (r *ring) keepStack(h *compile.Header, data []byte) {
	hit := backend.Hit{Point: backend.PointID(h.Point &^ compile.KeepsStack), PID: h.PID, TID: h.TID, Time: h.Time, Data: slices.Clone(data)}
	r.stacks = append(r.stacks, backend.KeptStack{Number: int(h.CPU), Hit: hit})
}

// KeptStacks implements backend.Tallier.
func (t *tracer) KeptStacks() []backend.KeptStack {
	if t.control == nil || t.control.items[0].Store.Stacks.Load() == 0 {
		return nil
	}
	t.ring.sync()
	t.ring.draining.Lock()
	defer t.ring.draining.Unlock()
	stacks := t.ring.stacks
	t.ring.stacks = nil
	for _, kept := range stacks {
		t.control.items[0].Store.Untaken.Add(-int64(len(kept.Data)))
	}
	return stacks
}
