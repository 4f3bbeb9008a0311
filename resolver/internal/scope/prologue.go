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

// DWARF may give a parameter one place for the whole function, though only the prologue puts it there. Before
// then, its value is found by following the prologue's instructions: whatever they will store is what it is now.
// That is a proof, where a guess from the calling convention would fail on any function that has another.

// isArriving reports whether v is a parameter that may not yet be where its location says.
func (f *Frame) isArriving(v dwarf.DIE) bool {
	if v.Tag() != godwarf.TagFormalParameter || f.Scope != f.Fn.DIE || f.Fn.IsGo() {
		return false
	}
	return f.At == f.Fn.Entry || f.Fn.Entry < f.At && f.At < f.Fn.Body() && !f.Fn.IsOptimized()
}

// cfaStandIn stands for the CFA, which is the same at every instruction.
const cfaStandIn = plan.Reg(capture.FirstStandIn)

// inBody evaluates locations at the end of the prologue, but leaves the CFA open.
type inBody struct{ *Frame }

func (b inBody) CFA() (plan.Expr, error) { return cfaStandIn, nil }

func (b inBody) Base() (plan.Expr, error) { return b.base(b) }

// maxArriving is the size of the largest parameter that is followed through a prologue, and maxPrologue the most
// instructions of one.
const maxArriving, maxPrologue = 128, 256

var errOnItsWay = loc.OptimizedOut("the function has yet to put it where the debug information says")

func (f *Frame) arriving(v dwarf.DIE, list []dwarf.Location) loc.Location {
	size, optimized := f.img.Types().Of(v).Size, f.Fn.IsOptimized()
	where, here := f.choose(list)
	// LLVM begins its lists after an endbr or a bti.
	if in, _ := f.img.Text.Decode(f.At); !here && (disasm.IsLandingPad(in) || f.img.Text.IsProtection(in)) {
		next := *f
		next.At = in.End()
		where, here = next.choose(list)
	}
	if here && (optimized || where.Kind == dwarf.Bounded) {
		now := loc.Evaluate(where.Expr, where.Unit, f)
		if where.Kind == dwarf.Single && !f.Fn.ByGCC() && now.Home == nil && anyIn(now, f.isFilledLater) {
			return loc.Nowhere(errOnItsWay)
		}
		if r, ok := wholeRegister(now); ok && where.Kind == dwarf.Single {
			if !f.Fn.ByGCC() {
				return now
			}
			return f.untracked(now, r)
		}
		if r, ok := now.Home.(plan.Reg); ok && where.Kind == dwarf.Single && f.Fn.ByGCC() && arch.Reg(r) != f.img.CPU.SP {
			return pointee(f.untracked(loc.Value(r, 8*f.img.CPU.WordSize), r), f.img.CPU)
		}
		if !f.readsOwnFrame(now, size) && (where.Kind != dwarf.Single || !anyIn(now, f.isRegister) || now.Home == nil) {
			return now
		}
	}
	body := *f
	body.At, body.View = f.Fn.Body(), LastView
	if !here { // LLVM may begin a list only after the prologue
		if where, here = body.choose(list); !here || f.Fn.ByGCC() {
			return loc.Nowhere(loc.OptimizedOut("the compiler did not keep it here"))
		}
	}
	later := loc.Evaluate(where.Expr, where.Unit, inBody{&body})
	if later.Gone() != nil {
		return later
	}
	l, ok := f.follow(later, size)
	if !ok || anyIn(l, f.isHidden) {
		f.WantBody()
	}
	if !ok || optimized && f.isAnothers(l, v) {
		return loc.Nowhere(errOnItsWay)
	}
	return l
}

// WantBody sets NeedsBody, if the function has a prologue that can be passed.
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

// isFilledLater reports whether e is a register that the function begins by setting. LLVM gives a parameter one place for
// the whole function even if the first instructions have yet to load it there, as from an argument on the stack.
func (f *Frame) isFilledLater(e plan.Expr) bool {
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

// untracked checks a register that is said to hold a parameter throughout. A compiler that does not track
// variables, as gcc with -fno-var-tracking, says that of the register to which the function first moves it.
func (f *Frame) untracked(now loc.Location, r plan.Reg) loc.Location {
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
			return loc.Nowhere(errOnItsWay)
		}
		break
	}
	if !passes {
		return loc.Nowhere(errOnItsWay)
	}
	return now
}

// follow runs the prologue until a location that holds after it can be told in terms of this instruction. Without
// optimization the whole prologue counts, for it may store into the caller's frame too. With it, the first store
// does, for the body may begin early.
func (f *Frame) follow(later loc.Location, size int64) (loc.Location, bool) {
	cfa, err := f.CFA()
	if err != nil {
		return later, false
	}
	body, atBody := f.Fn.Body(), anyIn(later, f.isRegister)
	run := f.img.Text.Start(f.At)
	for range maxPrologue {
		if run.At == body || !atBody && (run.At > body || f.Fn.IsOptimized()) {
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
func (f *Frame) back(later loc.Location, size int64, run *disasm.State, cfa plan.Expr) (loc.Location, bool) {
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
			l.Pieces, known = append(l.Pieces, f.withoutConstants(run, plan.Plus(at, done), n, value)...), known && ok
			done += n
		}
	}
	return l, known && !f.readsOwnFrame(l, size)
}

// withoutConstants returns the pieces of n stored bytes. In optimized code, a constant among them is no part of the
// argument: it comes from an assignment that has replaced the first store.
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
	if !f.isCopy(l) {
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

// isCopy reports whether a value is made of what the caller passed, with no arithmetic.
func (f *Frame) isCopy(l loc.Location) bool {
	sp := plan.Expr(plan.Reg(f.img.CPU.SP))
	return anyIn(l, f.isRegister) && !anyIn(l, func(e plan.Expr) bool {
		b, ok := e.(plan.Binary)
		return ok && b.Op != plan.Or && b.Op != plan.Shl && b.Op != plan.And && b.X != sp
	})
}

func anyIn(l loc.Location, match func(plan.Expr) bool) bool {
	for _, p := range l.Pieces {
		if p.Addr != nil && plan.Any(p.Addr, match) || p.Value != nil && plan.Any(p.Value, match) {
			return true
		}
	}
	return false
}
