package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// checkLocation returns why a variable's location l is wrong, or nil if it can be used. The location comes from the
// entry where of the variable's location list. Each case is a mistake of some compiler that the file itself reveals.
func (f *Frame) checkLocation(v dwarf.DIE, list []dwarf.Location, where dwarf.Location, l loc.Location) error {
	switch {
	case f.missesRestart(v, list), len(f.Restarts) > 0 && anyIn(l, isSaved):
		return errTailRecursion
	case f.isStaleEntryValue(v, list, l):
		return loc.OptimizedOut("the compiler describes it by its value at the entry, but it may have been assigned since")
	case f.missesAssignment(v, where, l):
		return errLostAssignment
	case f.isStoredLater(where, l):
		return errNotYetStored
	case f.isReassignedInInterleaving(v, list), f.isOverwrittenInInterleaving(where, l):
		return loc.OptimizedOut("the compiler mixed this line with its neighbours, and one of them assigns it")
	}
	return nil
}

var errTailRecursion = loc.OptimizedOut("the function starts over by a jump, and the compiler describes only what it was first called with")

var errLostAssignment = loc.OptimizedOut("the source assigns it on the way here, and the compiler left that assignment out")

// missesRestart reports whether v is a parameter that gets no new location where its function starts over.
//
// Heuristic: recursion turned into a loop. When gcc replaces a recursive call by a jump, it may go on describing a
// parameter by the argument of the first call. So a parameter is absent unless its location list changes at every
// restart, and so is any variable that is computed from an entry value.
func (f *Frame) missesRestart(v dwarf.DIE, list []dwarf.Location) bool {
	isUnseen := func(at addr.Link) bool {
		return !slices.ContainsFunc(list, func(l dwarf.Location) bool {
			return l.Kind == dwarf.Bounded && (l.Range.Low == at || l.Range.High == at)
		})
	}
	return v.Tag() == godwarf.TagFormalParameter && slices.ContainsFunc(f.Restarts, isUnseen)
}

// withoutSlotAddresses drops the parts of a variable that are computed from the stack pointer itself and are not
// pointers.
//
// Heuristic: missing dereference. When LLVM 14 spills the operand of a DW_OP_stack_value expression, it writes the
// address of the stack slot and leaves out the load. A pointer may really point into the stack, but an integer that is
// computed from the stack pointer is taken to be this bug.
func (f *Frame) withoutSlotAddresses(v dwarf.DIE, l loc.Location) loc.Location {
	isFrom := func(value plan.Expr, r arch.Reg) bool {
		unloaded := plan.Rewrite(value, func(e plan.Expr) plan.Expr {
			if _, ok := e.(plan.Load); ok || isSaved(e) {
				return plan.Reg(f.img.CPU.PC)
			}
			return e
		})
		return plan.Any(unloaded, func(e plan.Expr) bool { return e == plan.Expr(plan.Reg(r)) })
	}
	bit := int64(0)
	for i, p := range l.Pieces {
		if p.Value != nil && isFrom(p.Value, f.img.CPU.SP) && !f.Fn.ByGCC() && !mayPoint(f.img.Types().Of(v), bit, 0) {
			l.Pieces = slices.Clone(l.Pieces)
			l.Pieces[i] = loc.Piece{Bits: p.Bits, Why: loc.OptimizedOut("the compiler describes it by the address of its stack slot")}
		}
		bit += p.Bits
	}
	return l
}

// mayPoint reports whether a type may have a pointer at a bit.
func mayPoint(t *types.Type, bit int64, depth int) bool {
	const maxDepth = 12
	holds := func(m types.Member) bool {
		return m.Bit >= 0 && m.Bit <= bit && bit < m.Bit+8*m.Type.Size && depth < maxDepth && mayPoint(m.Type, bit-m.Bit, depth+1)
	}
	if t.Kind == types.Array && t.Elem().Size > 0 {
		return holds(types.Member{Type: t.Elem(), Bit: bit - bit%(8*t.Elem().Size)})
	}
	return (t.Kind == types.Pointer || t.Kind == types.Reference) && bit == 0 || slices.ContainsFunc(t.Layout().Members, holds) ||
		slices.ContainsFunc(t.Layout().Variants, func(v types.Variant) bool { return holds(v.Member) })
}

// isStoredLater reports whether a variable's location is a stack slot that does not hold its value yet.
//
// Heuristic: delayed stores. When gcc schedules a store after the marker of its statement, it binds the variable to the
// slot from the marker on. The sign is an entry that begins at a marker, covers only straight-line code, and ends just
// after the store to that slot.
func (f *Frame) isStoredLater(where dwarf.Location, l loc.Location) bool {
	if _, inMemory := l.Address(); !inMemory || where.Kind != dwarf.Bounded || !f.Fn.HasMarkers() || where.Range.High <= f.At ||
		!slices.ContainsFunc(f.Fn.RowsAt(where.Range.Low), func(row dwarf.Row) bool { return row.IsStmt }) {
		return false
	}
	last := New(Position{Fn: f.Fn, Scope: f.Scope, Row: f.Row})
	for at := where.Range.Low; at < where.Range.High; {
		in, ok := f.img.Text.Decode(at)
		if !ok || in.Flow != disasm.Next {
			return false
		}
		last.At, at = at, in.End()
	}
	slot, ok := loc.Evaluate(where.Expr, where.Unit, last).Address()
	run := f.img.Text.Start(last.At)
	return ok && run.Step() && run.Wrote(slot, 1) > 0
}

// isReassignedInInterleaving reports whether a variable may take a new value, and not just move, in the range Mixed.
//
// Heuristic: interleaved lines. LLVM has no statement markers, so a line's first instruction may come before the last
// ones of earlier lines. If a variable's location list changes in that range, nothing says which line made the change.
// The variable is absent unless the instructions only copy it.
func (f *Frame) isReassignedInInterleaving(v dwarf.DIE, list []dwarf.Location) bool {
	for _, next := range list {
		if next.Kind != dwarf.Bounded || next.Range.Low <= f.Mixed.Low || next.Range.Low > f.Mixed.High {
			continue
		}
		before, after := New(f.Position), New(f.Position)
		before.At, after.At = f.Mixed.Low, next.Range.Low
		first, ok := before.selectEntry(list)
		if !ok {
			return false
		}
		was, is := loc.Evaluate(first.Expr, first.Unit, before), loc.Evaluate(next.Expr, next.Unit, after)
		// A parameter is described by its value at the entry only if it still has that.
		if !anyIn(is, isSaved) && !before.isMovedTo(after, was, is, f.img.Types().Of(v).Size) {
			return true
		}
	}
	return false
}

// isOverwrittenInInterleaving reports whether a variable's register is assigned in the rest of the range Mixed, and is
// still its location afterwards. This is the case of "interleaved lines" in which the location list shows no change.
func (f *Frame) isOverwrittenInInterleaving(where dwarf.Location, l loc.Location) bool {
	if len(l.Pieces) == 0 {
		return false
	}
	r, inRegister := l.Pieces[0].Value.(plan.Reg)
	for at := f.At; inRegister && at < f.Mixed.High; {
		in, ok := f.img.Text.Decode(at)
		if !ok || in.End() >= where.Range.High {
			break
		}
		if run := f.img.Text.Start(at); run.Step() {
			if now, _ := run.Back(r, cfaStandIn, nil); now != plan.Expr(r) {
				return true
			}
		}
		at = in.End()
	}
	return false
}

// isMovedTo reports whether the instructions up to a later frame only copy a value from one location to another.
func (f *Frame) isMovedTo(later *Frame, was, is loc.Location, size int64) bool {
	if size > maxTrackedSize {
		return false
	}
	run := f.img.Text.Start(f.At)
	for run.At < later.At {
		if !run.Step() {
			return false
		}
	}
	const most = 4
	for done := int64(0); done < size; done += most {
		bits := 8 * min(size-done, most)
		old, missing := was.Part(8*done, bits).Word(int(bits), false)
		now, gone := is.Part(8*done, bits).Word(int(bits), false)
		if missing != nil || gone != nil {
			continue
		}
		if now, known := run.Back(now, cfaStandIn, nil); !known || now != old {
			return false
		}
	}
	return true
}
