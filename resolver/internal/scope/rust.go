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

// TakesResultPointer reports whether the caller passes the address at which it wants the result, and whether the file
// shows that.
//
// Heuristic: hidden result pointers. rustc's convention is not specified, and the debug information does not say
// whether a function is extern "C". On x86-64 a result pointer takes the first argument register, so there is none if a
// parameter is described there, and there is one if the function reads that register though all its parameters are
// elsewhere. On arm64 the sign is a read of x8.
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
	entry := f.entry()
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

// rustOnStack locates a Rust value that the debug information puts among the arguments on the stack.
//
// Heuristic: Rust or extern "C". Where Rust's convention passes a pointer on the stack, LLVM describes the slot as the
// value itself. An extern "C" function does take the value there, and nothing marks it. The slot holds the value if a
// pointer would have gone in a register, or if the code uses the slot in a manner that does not fit a pointer. It holds
// a pointer if the value would overlap another parameter, or if another parameter is passed as only Rust would.
// Otherwise the value is absent.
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

// showsRustConvention reports whether some parameter is described where C's convention for x86-64 would not put it:
// behind a register, or in two registers though it fits in one.
func (f *Frame) showsRustConvention() bool {
	entry := f.entry()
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
	for _, param := range f.entry().params() {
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

// overlapsParameter reports whether another parameter begins inside the size bytes that lie from bytes above the CFA.
func (f *Frame) overlapsParameter(from, size int64) bool {
	entry := f.entry()
	return slices.ContainsFunc(entry.params(), func(d dwarf.DIE) bool {
		return f.img.Types().Of(d).Size > 0 && anyIn(entry.Locate(d), func(e plan.Expr) bool {
			base, offset := plan.SplitOffset(e)
			offset -= int64(f.img.CPU.ReturnAddressSize)
			return base == plan.Expr(plan.Reg(f.img.CPU.SP)) && from < offset && offset < from+size
		})
	})
}

// usesInPlace reports whether the function accesses the stack bytes of parameter v as a value. An access shows that if
// it would make no sense for a pointer followed by the later parameters. A load of the first word fits both, and shows
// nothing.
func (f *Frame) usesInPlace(v dwarf.DIE, from, size int64) bool {
	const word = 8
	params := f.entry().params()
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
