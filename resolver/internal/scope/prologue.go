package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
)

// isBeforeSpill reports whether v is a parameter that the prologue may not yet have stored at its location.
func (f *Frame) isBeforeSpill(v dwarf.DIE) bool {
	if v.Tag() != godwarf.TagFormalParameter || f.Scope != f.Fn.DIE || f.Fn.IsGo() {
		return false
	}
	return f.At == f.Fn.Entry || f.Fn.Entry < f.At && f.At < f.Fn.Body() && !f.Fn.IsOptimized()
}

// cfaStandIn stands for the CFA, which is the same at every instruction.
const cfaStandIn = plan.Reg(capture.FirstStandIn)

// afterPrologue evaluates locations at the end of the prologue, with a placeholder for the CFA.
type afterPrologue struct{ *Frame }

func (b afterPrologue) CFA() (plan.Expr, error) { return cfaStandIn, nil }

func (b afterPrologue) Base() (plan.Expr, error) { return b.base(b) }

// maxTrackedSize is the size of the largest value that is tracked through instructions, and maxPrologue the most
// instructions that a prologue may have.
const maxTrackedSize, maxPrologue = 128, 256

var errNotYetStored = loc.OptimizedOut("the function has yet to put it where the debug information says")

// throughPrologue locates a parameter before the end of the prologue.
//
// Heuristic: prologue emulation. gcc and clang may give a parameter one location for the whole function, though only
// the prologue stores it there. The prologue is run symbolically, and whatever it will store at that location is the
// parameter now. This is a proof, whereas a guess from the calling convention would fail for a function that has
// another convention.
//
// Heuristic: late location lists. LLVM may begin a parameter's list only after the prologue, and that entry is followed
// back in the same manner. gcc tracks parameters from the entry, so a gap in its list means that the value is gone.
func (f *Frame) throughPrologue(v dwarf.DIE, list []dwarf.Location) loc.Location {
	size, optimized := f.img.Types().Of(v).Size, f.Fn.IsOptimized()
	where, here := f.selectPastLandingPad(list)
	if here && (optimized || where.Kind == dwarf.Bounded) {
		now := loc.Evaluate(where.Expr, where.Unit, f)
		if where.Kind == dwarf.Single && !f.Fn.ByGCC() && now.Home == nil && anyIn(now, f.isLoadedByPrologue) {
			return loc.Nowhere(errNotYetStored)
		}
		if r, ok := wholeRegister(now); ok && where.Kind == dwarf.Single {
			if !f.Fn.ByGCC() {
				return now
			}
			return f.untrackedRegister(now, r)
		}
		if r, ok := now.Home.(plan.Reg); ok && where.Kind == dwarf.Single && f.Fn.ByGCC() && arch.Reg(r) != f.img.CPU.SP {
			return pointee(f.untrackedRegister(loc.Value(r, 8*f.img.CPU.WordSize), r), f.img.CPU)
		}
		if !f.readsOwnFrame(now, size) && (where.Kind != dwarf.Single || !anyIn(now, f.isRegister) || now.Home == nil) {
			return now
		}
	}
	body := *f
	body.At, body.View = f.Fn.Body(), LastView
	if !here {
		if where, here = body.selectEntry(list); !here || f.Fn.ByGCC() {
			return loc.Nowhere(loc.OptimizedOut("the compiler did not keep it here"))
		}
	}
	later := loc.Evaluate(where.Expr, where.Unit, afterPrologue{&body})
	if later.Gone() != nil {
		return later
	}
	l, ok := f.followPrologue(later, size)
	if !ok || anyIn(l, f.isHiddenRegister) {
		f.WantBody()
	}
	if !ok || optimized && f.isAnotherParameter(l, v) {
		return loc.Nowhere(errNotYetStored)
	}
	return l
}

// selectPastLandingPad is selectEntry for the first instruction of a function.
//
// Heuristic: landing pads. LLVM begins its location lists only after the endbr or bti at the entry. Such an instruction
// changes no argument, so the entry for the next one holds.
func (f *Frame) selectPastLandingPad(list []dwarf.Location) (dwarf.Location, bool) {
	where, here := f.selectEntry(list)
	if in, _ := f.img.Text.Decode(f.At); !here && (disasm.IsEndbr(in) || f.img.Text.IsProtection(in)) {
		next := *f
		next.At = in.End()
		return next.selectEntry(list)
	}
	return where, here
}

// WantBody sets NeedsBody, unless the function is optimized and so has no prologue that a probe could skip.
func (f *Frame) WantBody() { f.NeedsBody = f.NeedsBody || !f.Fn.IsOptimized() }

func (f *Frame) isRegister(e plan.Expr) bool {
	r, ok := e.(plan.Reg)
	return ok && r != cfaStandIn && arch.Reg(r) != f.img.CPU.PC
}

func wholeRegister(l loc.Location) (plan.Reg, bool) {
	if len(l.Pieces) != 1 {
		return 0, false
	}
	r, ok := l.Pieces[0].Value.(plan.Reg)
	return r, ok
}

func pointee(pointer loc.Location, c *arch.CPU) loc.Location {
	at, why := pointer.Computed(c)
	if why != nil {
		return loc.Nowhere(why)
	}
	return loc.Memory(at)
}

// isLoadedByPrologue reports whether e is a register that the function's first instructions set.
//
// Heuristic: registers loaded late. In optimized code, LLVM may give a parameter one register for the whole function
// even though the first instructions have yet to load it, as from an argument on the stack. At the entry such a
// parameter is absent.
func (f *Frame) isLoadedByPrologue(e plan.Expr) bool {
	r, _ := e.(plan.Reg)
	if !f.isRegister(e) || arch.Reg(r) == f.img.CPU.SP {
		return false
	}
	run := f.img.Text.Start(f.At)
	for n := 0; n < maxPrologue && run.StepOver(); n++ {
		if value, _ := run.Back(r, cfaStandIn, nil); value != e {
			return true
		}
	}
	return false
}

// untrackedRegister checks a register that gcc says holds a parameter, or its address, throughout the function.
//
// Heuristic: untracked registers. With -fno-var-tracking, and in functions too large to track, gcc names the register
// to which the prologue moves a parameter. If that register passes no arguments and the prologue copies a value into
// it, the source of the copy is the parameter. If it does pass arguments, it is believed unless the prologue copies
// another value into it.
func (f *Frame) untrackedRegister(now loc.Location, r plan.Reg) loc.Location {
	c := f.img.CPU
	passes := slices.Contains(c.Args, arch.Reg(r)) || c == arch.I386 && r <= 2
	if c == arch.AMD64 && slices.Contains(c.Args[:2], arch.Reg(r)) && f.isWin64() {
		passes = false
	}
	run := f.img.Text.Start(f.At)
	for n := 0; n < maxPrologue && run.Step(); n++ {
		value, known := run.Back(r, cfaStandIn, nil)
		if value == plan.Expr(r) {
			continue
		}
		moved := loc.Value(value, 8*c.WordSize)
		switch isMove := known && f.isCopy(moved) && !plan.Any(value, func(e plan.Expr) bool { return e == plan.Expr(r) }); {
		case isMove && !passes:
			return moved
		case isMove:
			return loc.Nowhere(errNotYetStored)
		}
		break
	}
	if !passes {
		return loc.Nowhere(errNotYetStored)
	}
	return now
}

// followPrologue runs the prologue until a location that holds after it can be expressed in terms of this instruction.
// Without optimization it runs the whole prologue, which may store into the caller's frame too. With optimization it
// stops at the first store, since the body may begin early.
func (f *Frame) followPrologue(later loc.Location, size int64) (loc.Location, bool) {
	cfa, err := f.CFA()
	if err != nil {
		return later, false
	}
	body, atBody := f.Fn.Body(), anyIn(later, f.isRegister)
	run := f.img.Text.Start(f.At)
	for range maxPrologue {
		if run.At == body || !atBody && (run.At > body || f.Fn.IsOptimized()) {
			if l, ok := f.rewind(later, size, run, cfa); ok {
				return l, true
			}
		}
		if atBody && run.At >= body || !run.Step() {
			break
		}
	}
	return later, false
}

// rewind expresses a location that holds at the end of a run of instructions in terms of the start of the run.
func (f *Frame) rewind(later loc.Location, size int64, run *disasm.State, cfa plan.Expr) (loc.Location, bool) {
	known := true
	l := later.Map(func(e plan.Expr) plan.Expr {
		e, ok := run.Back(e, cfaStandIn, cfa)
		known = known && ok
		return e
	})
	if at, inMemory := l.Address(); inMemory && size > 0 && (f.isOwnFrame(at) || run.Wrote(at, int(min(size, maxTrackedSize))) > 0) {
		if size > maxTrackedSize {
			return l, false
		}
		l.Pieces = nil
		for done := int64(0); done < size; {
			n := chunk(size - done)
			value, ok := run.Stored(plan.Plus(at, done), int(n))
			l.Pieces, known = append(l.Pieces, f.withoutConstants(run, plan.Plus(at, done), n, value)...), known && ok
			done += n
		}
	}
	return l, known && !f.readsOwnFrame(l, size)
}

// withoutConstants returns the pieces of n bytes that a run has stored.
//
// Heuristic: dead parameter stores. If the source assigns to a parameter at once, an optimizer drops the store of the
// argument, and the first store to the slot is that of the new value. So in optimized code a stored constant is not
// taken for a part of the argument. isAnotherParameter rejects other such values.
func (f *Frame) withoutConstants(run *disasm.State, at plan.Expr, n int64, value plan.Expr) []loc.Piece {
	var bytes []loc.Piece
	assigned := false
	for i := range n {
		b, _ := run.Stored(plan.Plus(at, i), 1)
		piece := loc.Piece{Bits: 8, Value: b}
		if _, constant := b.(plan.Const); constant && f.Fn.IsOptimized() {
			piece, assigned = loc.Piece{Bits: 8, Why: loc.OptimizedOut("the function replaces it before it stores it")}, true
		}
		bytes = append(bytes, piece)
	}
	if assigned {
		return bytes
	}
	return []loc.Piece{{Bits: 8 * n, Value: value}}
}

// chunk returns the largest size of a load that fits in the bytes that are left.
func chunk(left int64) int64 {
	n := int64(8)
	for n > left {
		n /= 2
	}
	return n
}

// isOwnFrame reports whether this is the function's entry, and an address lies in the frame that the function has yet
// to make.
//
// Heuristic: realigned frames. For a variable that needs more alignment than the stack has, compilers round the stack
// pointer down with a mask. Any offset from such an address counts as inside the frame.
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

// isAnotherParameter reports whether the value l, which the prologue stores for v, is computed or comes from the
// register of another parameter. Either means that the store is an assignment; see "dead parameter stores".
func (f *Frame) isAnotherParameter(l loc.Location, v dwarf.DIE) bool {
	if !f.isCopy(l) {
		return true
	}
	for _, other := range f.params() {
		where, ok := f.selectEntry(other.Locations(godwarf.AttrLocation))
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

// isCopy reports whether a value is made of what the caller passed, with no arithmetic.
func (f *Frame) isCopy(l loc.Location) bool {
	sp := plan.Expr(plan.Reg(f.img.CPU.SP))
	return anyIn(l, f.isRegister) && !anyIn(l, func(e plan.Expr) bool {
		b, ok := e.(plan.Binary)
		return ok && b.Op != plan.Or && b.Op != plan.Shl && b.Op != plan.And && b.X != sp
	})
}
