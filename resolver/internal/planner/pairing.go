package planner

import (
	"slices"

	"probescript/internal/plan"
)

// A call may begin at the key of one that has not returned. Either that one was unwound, or it belongs to a fiber that was
// copied off a shared stack, and will return later. So from then on the entries at that key leave a fingerprint of their
// callee-saved registers in slotReplaced. A return there is unpaired if it has other registers, or finds no call in progress.
// That proves the stack shared, and since fibers may have equal registers, all later returns at the key are unpaired too.

// sharedStack is what slotReplaced then holds. Fingerprints are odd.
const sharedStack = plan.Const(2)

// pairing makes the parts of plans that do so. It is nil where stacks cannot be shared, or no ret is watched.
type pairing struct {
	fingerprint plan.Expr
	// keepsResult says that the result is read with nothing from the entry.
	keepsResult bool
}

// newPairing must be called once the place of the entry is final.
func (b *builder) newPairing(end *values, ofEntry carried) *pairing {
	if !b.pairs() {
		return nil
	}
	const spread = 0x9e3779b97f4a7c15 // odd, so that a change in any one register shows
	sum := plan.Expr(plan.Const(0))
	for _, r := range b.img.CPU.CalleeSaved {
		if b.At == b.Fn.Entry || b.img.IsUnsaved(r, b.At) {
			sum = plan.Combine(plan.Add, plan.Combine(plan.Mul, sum, plan.Const(spread)), plan.Reg(r))
		}
	}
	isSaved := func(e plan.Expr) bool { _, ok := e.(plan.Saved); return ok }
	return &pairing{
		fingerprint: plan.Combine(plan.Or, plan.Combine(plan.Shl, sum, plan.Const(1)), plan.Const(1)),
		keepsResult: !slices.ContainsFunc(end.Captures[ofEntry.captures:], func(c plan.Capture) bool {
			return plan.Any(c.From, isSaved) || plan.Any(c.Len, isSaved)
		}),
	}
}

func (b *builder) pairs() bool {
	return !b.Uretprobe && b.img.Kernel == nil && !b.Fn.IsGo() && !b.IsInlined()
}

// inProgress returns the condition that a call may be in progress at a key.
func (b *builder) inProgress(key plan.Expr) plan.Expr {
	if !b.pairs() {
		return isSet(slotEntered, key)
	}
	return plan.If(isSet(slotEntered, key), plan.Const(1), isSet(slotReplaced, key))
}

// forget returns the updates by which no call is in progress at a key, if a condition holds.
func (b *builder) forget(when, key plan.Expr) []plan.Update {
	updates := []plan.Update{{When: when, Slot: slotEntered, Frame: key}}
	if b.pairs() {
		updates = append(updates, plan.Update{When: when, Slot: slotReplaced, Frame: key})
	}
	return updates
}

// atEntry makes an entry note that it replaces a call. It must run before the entry's other updates.
func (p *pairing) atEntry(when, key plan.Expr, reentered bool) []plan.Update {
	if p == nil {
		return nil
	}
	replaces, last := isSet(slotEntered, key), isSet(slotReplaced, key)
	if reentered {
		replaces = plan.Both(replaces, plan.Not(isSet(slotJumped, key)))
	}
	due := plan.If(last, plan.Combine(plan.Ne, last, sharedStack), replaces)
	return []plan.Update{{When: plan.Both(when, due), Slot: slotReplaced, Frame: key, Value: p.fingerprint}}
}

// atExit makes the record of an exit say whether it is unpaired, in a last capture.
func (p *pairing) atExit(point *plan.Plan, fields []plan.Field, key plan.Expr) *plan.Unpaired {
	last := isSet(slotReplaced, key)
	unpaired := plan.If(last, plan.If(isSet(slotEntered, key), plan.Combine(plan.Ne, last, p.fingerprint), plan.Const(1)), plan.Const(0))
	point.Captures = append(slices.Clip(point.Captures), plan.Capture{From: unpaired})
	point.Updates = slices.Insert(point.Updates, 0, plan.Update{When: plan.Both(unpaired, point.Guard), Slot: slotReplaced, Frame: key, Value: sharedStack})
	return &plan.Unpaired{Keeps: slices.IndexFunc(fields, func(f plan.Field) bool { return p.keepsResult && f.Name == "retval" })}
}
