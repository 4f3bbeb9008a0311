package backendtest

import (
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// sharedSlots has tick save n in a slot of the process and n+1 in one of the thread. Another site reports their product at
// tock, and counts the hits at which they are unset.
func (s suite) sharedSlots() {
	other := s.program.Start(0)
	tr := Open(s, s.open, s.puppet, other)
	n, zero := s.program.Arg(0), plan.Const(0)
	ofProcess, ofThread := plan.Saved{Slot: plan.FirstProcessSlot + 1, Frame: zero}, plan.Saved{Slot: plan.FirstThreadSlot + 2, Frame: zero}
	save := &plan.Plan{Updates: []plan.Update{{Slot: ofProcess.Slot, Frame: zero, Value: n}, {Slot: ofThread.Slot, Frame: zero, Value: plan.Plus(n, 1)}}}
	report := Words(plan.Combine(plan.Mul, ofProcess, ofThread))
	report.Guard = plan.Try{X: report.Captures[0].From, Else: zero}
	report.Updates = []plan.Update{plan.Count(plan.Not(report.Guard)), {Slot: ofThread.Slot, Frame: zero}}
	ids := tr.Place(s.program.At("tock", report))
	tr.Place(s.program.At("tick", save))
	s.puppet.Do("tock", 1)
	s.puppet.Do("tick", 6, 6)
	other.Do("tock", 1)
	s.puppet.Do("tock", 1)
	s.puppet.Do("tock", 1)
	tr.Want(42)
	must(s, tr.Detach(ids))
	if got := tr.Backend.(backend.Counter).Counted(ids[0]); got != 3 {
		s.Errorf("%d hits were counted; want 3", got)
	}
}
