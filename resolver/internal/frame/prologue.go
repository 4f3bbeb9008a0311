package frame

import (
	godwarf "debug/dwarf"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/code"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/loc"
)

// DWARF may give a parameter one place for the whole function, though only the prologue puts it there. Before
// then, its value is found by following the prologue's instructions: whatever they will store is what it is now.
// That is a proof, where a guess from the calling convention would fail on any function that has another.

// isArriving reports whether v may not yet be where its location says.
func (f *Frame) isArriving(v dwarf.DIE, where dwarf.Location) bool {
	if v.Tag() != godwarf.TagFormalParameter || f.Scope != f.Fn.DIE || f.Fn.IsGo() {
		return false
	}
	return f.At == f.Fn.Entry || where.Kind == dwarf.Single && f.Fn.Entry < f.At && f.At < f.Fn.Body() && !f.Fn.IsOptimized()
}

// cfaStandIn stands for the CFA, which is the same at every instruction.
const cfaStandIn = plan.Reg(2000)

// inBody evaluates locations at the end of the prologue, but leaves the CFA open.
type inBody struct{ *Frame }

func (b inBody) CFA() (plan.Expr, error) { return cfaStandIn, nil }

func (b inBody) Base() (plan.Expr, error) { return b.base(b) }

// maxArriving is the size of the largest parameter that is followed through a prologue, and maxPrologue the most
// instructions of one.
const maxArriving, maxPrologue = 128, 256

func (f *Frame) arriving(v dwarf.DIE, where dwarf.Location) loc.Location {
	now := loc.Evaluate(where.Expr, where.Unit, f)
	if f.Fn.IsOptimized() && !f.readsOwnFrame(now, f.img.Types().Of(v).Size) && !f.usesFrameRegister(now, where) {
		return now
	}
	body := *f
	body.At, body.View = f.Fn.Body(), LastView
	later := loc.Evaluate(where.Expr, where.Unit, inBody{&body})
	if later.Gone() != nil {
		return later
	}
	l, ok := f.follow(later, f.img.Types().Of(v).Size)
	hidden := anyIn(l, f.isHidden)
	if !f.Fn.IsOptimized() && (!ok || hidden) {
		f.NeedsBody = true
	}
	if !ok || f.Fn.IsOptimized() && f.isAnothers(l, v) {
		return loc.Nowhere(loc.OptimizedOut("the function has yet to put it where the debug information says"))
	}
	return l
}

// usesFrameRegister reports whether a location for the whole function is memory at a register, which the prologue
// may have yet to set.
func (f *Frame) usesFrameRegister(l loc.Location, where dwarf.Location) bool {
	at, inMemory := l.Address()
	base, _ := plan.SplitOffset(at)
	return inMemory && where.Kind == dwarf.Single && (base == plan.Expr(plan.Reg(f.img.CPU.FP)) || base == plan.Expr(plan.Reg(f.img.CPU.SP)))
}

// follow runs the prologue until a location that holds after it can be told in terms of this instruction.
func (f *Frame) follow(later loc.Location, size int64) (loc.Location, bool) {
	cfa, err := f.CFA()
	if err != nil {
		return later, false
	}
	body, pc := f.Fn.Body(), plan.Expr(plan.Reg(f.img.CPU.PC))
	atBody := anyIn(later, func(e plan.Expr) bool {
		_, isRegister := e.(plan.Reg)
		return isRegister && e != plan.Expr(cfaStandIn) && e != pc
	})
	run := f.img.Text.Start(f.At)
	for range maxPrologue {
		if run.At == body || !atBody && (f.At == f.Fn.Entry || run.At > body) {
			if l, ok := f.back(later, size, run, cfa); ok {
				return l, true
			}
		}
		if atBody && run.At >= body || !run.Step() {
			break
		}
	}
	return later, false
}

// back tells a location at the end of a run in terms of its start.
func (f *Frame) back(later loc.Location, size int64, run *code.State, cfa plan.Expr) (loc.Location, bool) {
	known := true
	l := later.Map(func(e plan.Expr) plan.Expr {
		e, ok := run.Back(e, cfaStandIn, cfa)
		known = known && ok
		return e
	})
	if at, inMemory := l.Address(); inMemory && size > 0 && (f.isOwnFrame(at) || run.Wrote(at, int(min(size, maxArriving))) > 0) {
		if size > maxArriving {
			return l, false
		}
		l.Pieces = nil
		for done := int64(0); done < size; {
			n := chunk(size - done)
			value, ok := run.Stored(plan.Plus(at, done), int(n))
			l.Pieces, known = append(l.Pieces, loc.Piece{Bits: 8 * n, Value: value}), known && ok
			done += n
		}
	}
	return l, known && !f.readsOwnFrame(l, size)
}

func chunk(left int64) int64 {
	n := int64(8)
	for n > left {
		n /= 2
	}
	return n
}

// isOwnFrame reports whether an address lies, at the function's entry, in the frame that it has yet to make.
func (f *Frame) isOwnFrame(at plan.Expr) bool {
	base, offset := plan.SplitOffset(at)
	if aligned, ok := base.(plan.Binary); ok && aligned.Op == plan.And {
		base, _ = plan.SplitOffset(aligned.X)
		offset = -1
	}
	return f.At == f.Fn.Entry && base == plan.Expr(plan.Reg(f.img.CPU.SP)) && offset < 0
}

func (f *Frame) readsOwnFrame(l loc.Location, size int64) bool {
	for _, p := range l.Pieces {
		if p.Addr != nil && size != 0 && f.isOwnFrame(p.Addr) {
			return true
		}
	}
	return anyIn(l, func(e plan.Expr) bool {
		load, ok := e.(plan.Load)
		return ok && f.isOwnFrame(load.Addr)
	})
}

// isAnothers reports whether a value is in the register of another parameter. An optimizer that drops the store of a
// parameter which is assigned at once makes it look so.
func (f *Frame) isAnothers(l loc.Location, v dwarf.DIE) bool {
	if anyIn(l, func(e plan.Expr) bool {
		b, ok := e.(plan.Binary)
		return ok && b.Op != plan.Or && b.Op != plan.Shl && b.Op != plan.And && !f.isAddress(b)
	}) ||
		!anyIn(l, func(e plan.Expr) bool { _, ok := e.(plan.Reg); return ok }) {
		return true
	}
	for _, other := range f.params() {
		where, ok := f.choose(other.Locations(godwarf.AttrLocation))
		if other == v || !ok {
			continue
		}
		for _, p := range loc.Evaluate(where.Expr, where.Unit, f).Pieces {
			if r, ok := p.Value.(plan.Reg); ok && anyIn(l, func(e plan.Expr) bool { return e == plan.Expr(r) }) {
				return true
			}
		}
	}
	return false
}

func (f *Frame) isAddress(e plan.Expr) bool {
	base, _ := plan.SplitOffset(e)
	r, ok := base.(plan.Reg)
	return ok && cpu.Reg(r) == f.img.CPU.SP
}

func anyIn(l loc.Location, match func(plan.Expr) bool) bool {
	for _, p := range l.Pieces {
		if p.Addr != nil && plan.Any(p.Addr, match) || p.Value != nil && plan.Any(p.Value, match) {
			return true
		}
	}
	return false
}
