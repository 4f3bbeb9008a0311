package scope

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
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
	if c != arch.AMD64 {
		const x8 = 8
		takes = c == arch.ARM64 && g.ReadsFirst(g.Entry, x8)
		return takes, takes
	}
	entry := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})
	isIn := func(l loc.Location, r arch.Reg) bool {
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
// A load of the first word fits both.
func (f *Frame) rustOnStack(v dwarf.DIE, t *types.Type, at plan.Expr) loc.Location {
	c, rust := f.img.CPU, abi.RustOf(f.Fn.Compiler())
	value, pointee := loc.Memory(at), loc.Memory(plan.Load{Addr: at, Size: uint8(c.WordSize)})
	offset, _ := f.fromCFA(at)
	switch {
	case !f.Fn.DIE.Valid(), !rust.MayBeIndirect(c, t):
		return value
	case !rust.IsKnown():
		return loc.Nowhere(loc.Unsupported("the calling convention of this release of rustc is not known"))
	case f.hasRegistersLeft(v):
		return value
	case c != arch.AMD64 && t.Size > 16: // by either convention
		return pointee
	case c != arch.AMD64:
	case f.overlapsParameter(offset, t.Size), rust.Indirect(c, t) && f.showsRustConvention():
		return pointee
	case f.usesInPlace(v, offset, t.Size):
		return value
	}
	return loc.Nowhere(errRustOrC)
}

// showsRustConvention reports whether DWARF has a parameter where C's convention for x86-64 would not: behind a register,
// or in two though it fits in one.
func (f *Frame) showsRustConvention() bool {
	entry := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})
	return slices.ContainsFunc(entry.params(), func(d dwarf.DIE) bool {
		l := entry.Locate(d)
		_, inMemory := l.Address()
		registers := slices.Compact(argumentRegisters(l))
		if size := f.img.Types().Of(d).Size; size > 8 {
			return inMemory && len(registers) == 1
		}
		return !inMemory && len(registers) > 1
	})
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
		case t.Kind != types.Struct && t.Size <= 8, abi.RustOf(f.Fn.Compiler()).Indirect(c, t):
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

// usesInPlace reports whether the function uses some bytes above the CFA, at which parameter v begins, in a way that it
// would not if they held a pointer and then the parameters after v.
func (f *Frame) usesInPlace(v dwarf.DIE, from, size int64) bool {
	const word = 8
	params := New(Position{Fn: f.Fn, Scope: f.Fn.DIE}).params()
	later := f.typesOf(params[slices.Index(params, v)+1:])
	end := from + 2*word // the pointer, and the location that #[track_caller] adds
	for _, t := range later {
		end += (t.Size + 2*word - 1) / word * word // with padding
	}
	for offset, n := range f.stackAccesses() {
		if from <= offset && offset < from+size && (offset >= end || offset < from+word && n != word && (n < word || len(later) == 0)) {
			return true
		}
	}
	return false
}
