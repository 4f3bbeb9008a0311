package frame

import (
	"slices"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// TakesResultPointer reports whether the function's caller passes the address at which it wants the result, if the
// file shows that: on x86-64 that address takes the first register, and pushes the parameters along.
func (f *Frame) TakesResultPointer() (takes, shown bool) {
	g, err := f.Fn.Graph()
	if err != nil {
		return false, false
	}
	c := f.img.CPU
	if c != cpu.AMD64 {
		const x8 = 8
		takes = c == cpu.ARM64 && g.ReadsFirst(g.Entry, x8)
		return takes, takes
	}
	entry := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})
	isIn := func(l loc.Location, r cpu.Reg) bool {
		return anyIn(l, func(e plan.Expr) bool { return e == plan.Expr(plan.Reg(r)) })
	}
	described := true
	for _, d := range entry.params() {
		x := entry.operand(d)
		if x.Type.Size == 0 {
			continue
		}
		if isIn(x.Loc, c.Args[0]) {
			return false, true
		}
		described = described && !slices.ContainsFunc(x.Loc.Part(0, 8*x.Type.Size).Pieces, func(p loc.Piece) bool { return p.Why != nil })
		if described && isIn(x.Loc, c.Args[1]) && g.ReadsFirst(g.Entry, c.Args[0]) {
			return true, true
		}
	}
	takes = described && g.ReadsFirst(g.Entry, c.Args[0])
	return takes, takes
}

// rustOnStack locates a value that DWARF puts among the arguments on the stack. Where Rust's convention passes a pointer
// there, LLVM describes that as the value itself; but an extern "C" function, which nothing marks, does take the value.
func (f *Frame) rustOnStack(v dwarf.DIE, t *types.Type, at plan.Expr) loc.Location {
	c := f.img.CPU
	value, pointee := loc.Memory(at), loc.Memory(plan.Load{Addr: at, Size: uint8(c.WordSize)})
	if !f.Fn.DIE.Valid() || !abi.RustOf(f.Fn.Unit().Producer).MayBeIndirect(c, t) || f.hasRegistersLeft(v) {
		return value
	}
	if c != cpu.AMD64 {
		if t.Size > 16 { // by either convention
			return pointee
		}
		return loc.Nowhere(errRustOrC)
	}
	cfa, _ := f.CFA() // it is a stack argument
	_, offset := plan.SplitOffset(at)
	_, top := plan.SplitOffset(cfa)
	switch loads, others := f.accesses(offset-top, t.Size); {
	case f.overlapsParameter(offset-top, t.Size):
		return pointee
	case others:
		return value
	case loads && abi.RustOf(f.Fn.Unit().Producer).Indirect(c, t):
		return pointee
	}
	return loc.Nowhere(errRustOrC)
}

var errRustOrC = loc.Unsupported(`it is passed in another way if the function is extern "C", and nothing says whether it is`)

// hasRegistersLeft reports whether Rust's convention would surely have a register for a pointer to the parameter v.
func (f *Frame) hasRegistersLeft(v dwarf.DIE) bool {
	c, most := f.img.CPU, 0
	if f.img.Types().Of(f.Fn.DIE).Size > 8 {
		most++
	}
	for _, param := range New(Position{Fn: f.Fn, Scope: f.Fn.DIE}).params() {
		switch t := f.img.Types().Of(param); {
		case param == v:
			return most < len(c.Args)
		case t.Size == 0, t.Kind == types.Float:
		case t.Kind != types.Struct && t.Size <= 8, abi.RustOf(f.Fn.Unit().Producer).Indirect(c, t):
			most++
		default:
			most += max(2, int(t.Size/8))
		}
	}
	return most < len(c.Args)
}

// overlapsParameter reports whether another parameter begins inside some bytes above the CFA.
func (f *Frame) overlapsParameter(from, size int64) bool {
	entry := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})
	return slices.ContainsFunc(entry.params(), func(d dwarf.DIE) bool {
		return f.img.Types().Of(d).Size > 0 && anyIn(entry.Locate(d), func(e plan.Expr) bool {
			base, offset := plan.SplitOffset(e)
			offset -= int64(f.img.CPU.ReturnAddressSize)
			return base == plan.Expr(plan.Reg(f.img.CPU.SP)) && from < offset && offset < from+size
		})
	})
}

// accesses tells whether the function loads the first word of some bytes above the CFA, and whether it uses them otherwise.
func (f *Frame) accesses(from, size int64) (loads, others bool) {
	g, err := f.Fn.Graph()
	if err != nil {
		return false, false
	}
	for _, in := range g.Insts {
		m, ok := f.img.Text.MemoryOperand(in)
		if !ok {
			continue
		}
		rule, known := CFARule(f.Fn, in.At)
		if offset := m.Offset - rule.Offset; known && rule.Expr == nil && rule.Reg == m.Base && from <= offset && offset < from+size {
			isLoad := offset == from && m.IsWordLoad
			loads, others = loads || isLoad, others || !isLoad
		}
	}
	return loads, others
}

// isLoadedLater reports whether the function begins by loading a register from its arguments on the stack. rustc 1.70
// may give that register as a parameter's place from the entry on.
func (f *Frame) isLoadedLater(r plan.Reg) bool {
	run := f.img.Text.Start(f.At)
	for n := 0; n < maxPrologue && run.Pass(); n++ {
		if value, _ := run.Back(r, cfaStandIn, nil); value != plan.Expr(r) {
			return plan.Any(value, func(e plan.Expr) bool {
				load, ok := e.(plan.Load)
				return ok && f.isStackArgument(load.Addr)
			})
		}
	}
	return false
}
