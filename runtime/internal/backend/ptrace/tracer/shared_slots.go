package tracer

import "probescript/internal/plan"

// ProcessSlots implements plan.SharingMachine.
func (m *machine) ProcessSlots() plan.Slots {
	if m.processSlots == nil {
		m.processSlots = plan.Slots{}
	}
	return m.processSlots
}

// ThreadSlots implements plan.SharingMachine.
func (m *machine) ThreadSlots() plan.Slots {
	if m.threadSlots == nil {
		m.threadSlots = plan.Slots{}
	}
	return m.threadSlots
}

// Count implements plan.SharingMachine.
func (m *machine) Count() { m.tracer.out.send(&Report{Counted: &Counted{m.running}}) }
