// Package scope says what the names in an expression mean at one instruction: which variables are in scope there,
// and where each of them is.
//
// A [Frame] is the capture.Scope of a [Position]: names.go has its variables and special.go its registers and $ names.
// scope.go and block.go decide what is in scope. locate.go reads a variable's location, which prologue.go follows back
// to the entry, doubt.go and assigned.go may reject, and convention.go, amd64.go, golang.go and cfa.go mend where a
// compiler describes it badly.
// result.go, gosignature.go, gospill.go, gostack.go and rust.go check the conventions of C, Go and Rust against the file.
package scope

import (
	godwarf "debug/dwarf"
	"math"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/sdt"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Position is a point in a program's run.
type Position struct {
	Fn *image.Func
	At addr.Link
	// View tells apart the statements that begin at one instruction (DWARF location views).
	View uint64
	// Scope is the subprogram or the inlined call that is running. It is not Valid without debug information.
	Scope dwarf.DIE
	// Row is where that is in its source. At an entry it is the zero row.
	Row dwarf.Row
	// Moved says that the position stands for the function's entry, but lies after its prologue.
	Moved bool
	// Mixed, where it is not empty, is the straight code around At in which earlier lines end and this one begins.
	Mixed addr.Range
	// Restarts are where the running function starts over, if it is a recursion that gcc has made a loop.
	Restarts []addr.Link
	// Assignments, which may be nil, returns the lines of the scope's source that assign a name, and may have run by now.
	Assignments func(name string) []int
	// Marker is set at an SDT marker.
	Marker *sdt.Marker
}

// LastView is the view after all the statements that begin at an instruction.
const LastView = math.MaxUint64

// NoLine is the line of a position that is not an entry, and of which the line table says nothing.
const NoLine = math.MaxInt32

// Frame answers questions about a position, and notes what its answers need.
type Frame struct {
	Position
	// Saves are what must be saved at the function's entry, in the slots from FirstSave up, for the frame Key.
	Saves []plan.Expr
	// NeedsBody says that a parameter was asked for that only an instruction after the prologue can read.
	NeedsBody bool
	// UsedRaw says that an argument was taken from the calling convention, with no type.
	UsedRaw bool

	img       *image.Image
	declared  []local
	signature *goSignature
	locating  int
	// unreachable is why Address last gave a fault.
	unreachable error
}

// FirstSave is the first slot that holds a value from the entry. Those below it are free for other uses.
const FirstSave plan.Slot = 16

// New returns the frame at a position.
func New(p Position) *Frame { return &Frame{Position: p, img: p.Fn.Image} }

// TookRaw returns UsedRaw, and clears it.
func (f *Frame) TookRaw() (took bool) {
	took, f.UsedRaw = f.UsedRaw, false
	return took
}

// CPU implements loc.Frame.
func (f *Frame) CPU() *arch.CPU { return f.img.CPU }

// Address implements loc.Frame.
func (f *Frame) Address(at addr.Link) plan.Expr {
	if k := f.img.Kernel; k != nil {
		if why := k.Unreachable(f.At, at); why != "" {
			f.unreachable = loc.Unsupported("%s", why)
			return plan.Fail(plan.Unsupported)
		}
	}
	return disasm.Here(f.img.CPU, f.At, at)
}

// CFA implements loc.Frame.
func (f *Frame) CFA() (plan.Expr, error) {
	c := f.img.CPU
	if f.At == f.Fn.Entry {
		return plan.Plus(plan.Reg(c.SP), int64(c.ReturnAddressSize)), nil
	}
	rule, ok := CFARule(f.Fn, f.At)
	switch {
	case !ok:
		return nil, loc.Unsupported("the file has no call frame information for this instruction")
	case rule.Expr == nil:
		return plan.Plus(plan.Reg(rule.Reg), rule.Offset), nil
	case f.locating > maxLocating:
		return nil, loc.Unsupported("its call frame information is malformed")
	}
	f.locating++
	defer func() { f.locating-- }()
	return loc.Evaluate(rule.Expr, nil, f).Computed(c)
}

// Key returns a number that is the same throughout one call of the function, and differs from that of any other
// call in progress.
func (f *Frame) Key() (plan.Expr, error) {
	cfa, err := f.CFA()
	if err != nil {
		return nil, err
	}
	return KeyOf(f.Fn, cfa), nil
}

// KeyOf returns the Key of the frame at a CFA. A goroutine's stack moves, so there it is the goroutine and the depth.
func KeyOf(fn *image.Func, cfa plan.Expr) plan.Expr {
	c := fn.Image.CPU
	g, ok := fn.Goroutine()
	if _, isThreadLocal := g.(plan.Load); !ok || isThreadLocal && isLeaf(fn) { // which tracefs could not read
		return cfa
	}
	const spread = 0x9e3779b97f4a7c15 // odd, and so far from any small number that two goroutines' keys do not meet
	top := plan.Load{Addr: plan.Plus(g, int64(c.WordSize)), Size: uint8(c.WordSize)}
	return plan.Combine(plan.Add, plan.Combine(plan.Mul, g, plan.Const(spread)), plan.Combine(plan.Sub, top, cfa))
}

// AtEntry implements loc.Frame.
func (f *Frame) AtEntry(e plan.Expr) (plan.Expr, error) {
	if f.At == f.Fn.Entry && f.isFirstArrival() {
		return e, nil
	}
	if _, err := f.Fn.Graph(); err != nil || f.Fn.Entry == 0 {
		return nil, loc.Unsupported("it was passed to a function whose entry is not known")
	}
	key, err := f.Key()
	if err != nil {
		return nil, err
	}
	e = plan.Rewrite(e, func(e plan.Expr) plan.Expr {
		if pc := plan.Reg(f.img.CPU.PC); e == plan.Expr(pc) {
			return disasm.Here(f.img.CPU, f.Fn.Entry, f.At)
		}
		return e
	})
	var hidden plan.Expr
	if plan.Any(e, func(e plan.Expr) bool { hidden = e; return f.isHidden(e) }) {
		return nil, loc.Unsupported("it was passed in %s, which is not kept from the entry; probe the entry, with --backend ptrace", f.img.CPU.RegName(arch.Reg(hidden.(plan.Reg))))
	}
	i := slices.Index(f.Saves, e)
	if i < 0 {
		if i = len(f.Saves); i > int(math.MaxUint8-FirstSave) {
			return nil, loc.Unsupported("too many values are needed from the function's entry")
		}
		f.Saves = append(f.Saves, e)
	}
	return plan.Saved{Slot: FirstSave + plan.Slot(i), Frame: key}, nil
}

// isFirstArrival reports whether a hit at the entry instruction is always the start of a call.
func (f *Frame) isFirstArrival() bool {
	g, err := f.Fn.Graph()
	return f.Row.Line == 0 || err != nil || len(g.Predecessors(g.Entry)) == 1
}

func (f *Frame) isHidden(e plan.Expr) bool {
	r, ok := e.(plan.Reg)
	return ok && !f.img.CPU.KernelShows(arch.Reg(r))
}

// Base implements loc.Frame. LLVM names a register as the base, though that holds it only between the prologue and
// the epilogue. Where the CFA says how far the two are apart, the base is taken from that instead.
func (f *Frame) Base() (plan.Expr, error) { return f.base(f) }

func (f *Frame) base(in loc.Frame) (plan.Expr, error) {
	where, ok := f.choose(f.Fn.DIE.Locations(godwarf.AttrFrameBase))
	if !ok || f.locating > maxLocating {
		return nil, loc.OptimizedOut("its function has no frame base here")
	}
	f.locating++
	defer func() { f.locating-- }()
	base, err := loc.Evaluate(where.Expr, where.Unit, in).Computed(f.img.CPU)
	r, isRegister := base.(plan.Reg)
	const opCallFrameCFA = 0x9c
	if err != nil || !isRegister || where.Kind != dwarf.Single || where.Expr[0] == opCallFrameCFA {
		return base, err
	}
	distance, known := f.img.FrameSize(f.Fn, arch.Reg(r))
	if !known {
		return base, nil
	}
	cfa, err := in.CFA()
	if err != nil {
		return nil, err
	}
	return plan.Plus(cfa, -distance), nil
}

// maxLocating bounds locations that refer to other locations.
const maxLocating = 8

// choose returns the entry of a location list that holds here.
func (f *Frame) choose(list []dwarf.Location) (dwarf.Location, bool) {
	if at := f.Fn.Described(f.At); at != f.At {
		later := *f
		later.At = at
		return later.choose(list)
	}
	for _, view := range f.views() {
		for _, l := range list {
			if l.Kind == dwarf.Bounded && f.covers(l, view) {
				return l, true
			}
		}
	}
	i := slices.IndexFunc(list, func(l dwarf.Location) bool { return l.Kind != dwarf.Bounded })
	if i < 0 {
		return dwarf.Location{}, false
	}
	return list[i], true
}

// views returns the views to try. At an entry, gcc may bind a parameter only as the first statement begins.
func (f *Frame) views() []uint64 {
	if f.Row.Line == 0 && f.View != LastView {
		rows := f.Fn.RowsAt(f.At)
		if i := slices.IndexFunc(rows, func(row dwarf.Row) bool { return row.View > f.View && row.IsStmt }); i >= 0 {
			return []uint64{f.View, rows[i].View}
		}
		return []uint64{f.View, LastView}
	}
	return []uint64{f.View}
}

// covers reports whether an entry of a location list holds at this instruction and a view.
func (f *Frame) covers(l dwarf.Location, view uint64) bool {
	low, high := f.pastPadding(l.Range.Low, l.LowView), f.pastPadding(l.Range.High, l.HighView)
	begun := low < f.At || low == f.At && l.LowView <= view
	return begun && (f.At < high || f.At == high && view < l.HighView)
}

// pastPadding corrects the address of a view of this instruction, which gcc gives as that of the padding before it.
func (f *Frame) pastPadding(at addr.Link, view uint64) addr.Link {
	const longestPadding = 64
	if view == 0 || at >= f.At || f.At-at > longestPadding || view < uint64(len(f.Fn.RowsAt(at))) {
		return at
	}
	for next := at; next < f.At; {
		in, ok := f.img.Text.Decode(next)
		if !ok || !in.Nop {
			return at
		}
		next = in.End()
	}
	return f.At
}
