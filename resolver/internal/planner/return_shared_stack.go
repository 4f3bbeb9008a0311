package planner

import (
	"slices"

	"probescript/internal/plan"
)

// Heuristic: shared stacks. A call may begin in the frame of one that has not returned. Either the earlier call was
// unwound, or it belongs to a fiber that was copied off a shared stack and will return later. From then on, each entry
// in that frame leaves a fingerprint of its callee-saved registers in slotReplaced. A return there is unpaired if its
// registers differ, or if no call is in progress. That proves that the stack is shared. Two fibers may have equal
// registers, so all later returns in that frame are unpaired too.

// sharedStack is what slotReplaced holds once the stack is proved to be shared. Fingerprints are odd, so none equals
// it.
const sharedStack = plan.Const(2)

// stackSharing builds the parts of plans that detect this. It is nil where stacks cannot be shared, or no ret is
// probed.
type stackSharing struct {
	fingerprint plan.Expr
	// keepsResult says that the result is read with nothing from the entry.
	keepsResult bool
}

// newStackSharing must be called after the entry's anchor has stopped moving.
func (b *builder) newStackSharing(end *values, ofEntry carried) *stackSharing {
	if !b.detectsSharing() {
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
	return &stackSharing{
		fingerprint: plan.Combine(plan.Or, plan.Combine(plan.Shl, sum, plan.Const(1)), plan.Const(1)),
		keepsResult: !slices.ContainsFunc(end.Captures[ofEntry.captures:], func(c plan.Capture) bool {
			return slices.ContainsFunc(c.Exprs(), func(e plan.Expr) bool { return plan.Any(e, isSaved) })
		}),
	}
}

func (b *builder) detectsSharing() bool {
	return !b.Uretprobe && b.img.Kernel == nil && !b.Fn.IsGo() && !b.IsInlined()
}

// inProgress returns the condition that a call may be in progress at a key.
func (b *builder) inProgress(key plan.Expr) plan.Expr {
	if !b.detectsSharing() {
		return isSet(slotEntered, key)
	}
	return plan.If(isSet(slotEntered, key), plan.Const(1), isSet(slotReplaced, key))
}

// forget returns the updates that clear the call in progress at a key, under a condition.
func (b *builder) forget(when, key plan.Expr) []plan.Update {
	updates := []plan.Update{{When: when, Slot: slotEntered, Frame: key}}
	if b.detectsSharing() {
		updates = append(updates, plan.Update{When: when, Slot: slotReplaced, Frame: key})
	}
	return updates
}

// atEntry returns the update by which an entry records that it replaces an unfinished call. It must run before the
// entry's other updates.
func (p *stackSharing) atEntry(when, key plan.Expr, reentered bool) []plan.Update {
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

// atExit adds a last capture to the plan of an exit, which says whether the return is unpaired.
func (p *stackSharing) atExit(point *plan.Plan, fields []plan.Field, key plan.Expr) *plan.Unpaired {
	last := isSet(slotReplaced, key)
	unpaired := plan.If(last, plan.If(isSet(slotEntered, key), plan.Combine(plan.Ne, last, p.fingerprint), plan.Const(1)), plan.Const(0))
	point.Captures = append(slices.Clip(point.Captures), plan.Capture{From: unpaired})
	point.Updates = slices.Insert(point.Updates, 0, plan.Update{When: plan.Both(unpaired, point.Guard), Slot: slotReplaced, Frame: key, Value: sharedStack})
	return &plan.Unpaired{Keeps: slices.IndexFunc(fields, func(f plan.Field) bool { return p.keepsResult && f.Name == "retval" })}
}
