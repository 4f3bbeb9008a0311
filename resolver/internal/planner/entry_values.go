package planner

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
)

// save adds a silent point at the function's entry, which stores those of the values that reader uses.
//
// Heuristic: entry values. An optimizer describes a dead parameter by DW_OP_entry_value, the value that a register had
// on entry. A debugger recovers that from the caller's call site; we save it in a slot for the frame. If the entry is a
// loop header, only the first arrival saves.
func (b *builder) save(values []plan.Expr, reader *plan.Plan) error {
	if len(values) == 0 {
		return nil
	}
	entry := sites.Entry(b.Fn, b.Func)
	entry.Rank = rankSave
	key, _ := scope.New(entry.Position).Key() // this cannot fail at an entry, where the CFA is known without CFI
	var saves []plan.Update
	for i, value := range values {
		if slot := scope.FirstSave + plan.Slot(i); reads(reader, slot) {
			saves = append(saves, plan.Update{Slot: slot, Frame: key, Value: value})
		}
	}
	if saves == nil {
		return nil
	}
	p := &plan.Plan{}
	if err := b.guardSkippedEdges(p, entry, slotSkipEntry); err != nil {
		return err
	}
	for i := range saves {
		saves[i].When = p.Guard
	}
	p.Guard, p.Updates = nil, append(saves, p.Updates...)
	return b.add(b.pointOf(entry, p))
}

func reads(p *plan.Plan, slot plan.Slot) bool {
	for _, e := range p.Exprs() {
		if plan.Any(e, func(e plan.Expr) bool { saved, ok := e.(plan.Saved); return ok && saved.Slot == slot }) {
			return true
		}
	}
	return false
}
