package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Result locates the result, of type t, of a returning function that has C's calling convention.
func (f *Frame) Result(t *types.Type, atEntry abi.AtEntry) loc.Location {
	c := f.img.CPU
	l := abi.Result(c, t, atEntry)
	switch c {
	case arch.AMD64:
		return f.resultAMD64(t, atEntry)
	case arch.ARM:
		l = abi.ResultARM(t, f.img.HardFloat && !f.IsVariadic(), atEntry)
	}
	if t.Kind == types.Struct && l.Gone() == nil && !f.confirmsResult(t, l) {
		return loc.Nowhere(f.errAmbiguousResult(t))
	}
	return l
}

func (f *Frame) errAmbiguousResult(t *types.Type) error {
	return loc.Unsupported("a %v may be returned in several ways, and the code of %s does not show which", t, f.Fn.Name(f.Fn.DIE))
}

// confirmsResult reports whether a struct is surely returned at l, which is where the psABI puts it. It serves all CPUs
// but x86-64.
//
// Heuristic: struct return flags. -freg-struct-return and -fpcc-struct-return move a struct result between registers
// and memory, and only gcc records its flags. Unless the flags or the compiler rule that out, the instructions must
// confirm the psABI: on i386 by popping the result pointer, and on arm64 by reading or ignoring x8.
func (f *Frame) confirmsResult(t *types.Type, l loc.Location) bool {
	g, err := f.Fn.Graph()
	_, inMemory := l.Address()
	by, isKnown := f.Fn.Compiler(), f.compiler() != abi.UnknownCompiler
	switch f.img.CPU {
	case arch.I386:
		const largestInRegisters = 12 // a long double
		if err == nil && g.PopsArgument() {
			return true
		}
		// LLVM does not leave the address in %eax once it sees all the callers.
		keepsConvention := by.Is(producer.GCC) || by.Is(producer.Clang) && (!f.Fn.IsOptimized() || !f.img.IsLocal(f.Fn))
		return by.Lacks("-freg-struct-return") || keepsConvention && t.Size > largestInRegisters
	case arch.ARM64:
		const x8 = 8
		if inMemory {
			return err == nil && g.ReadsFirst(g.Entry, x8) || isKnown && f.FollowsABI()
		}
		if f.mayHaveZeroWidthBitField(l) {
			return false
		}
		return isKnown || err == nil && g.Ignores(x8)
	}
	return isKnown || inMemory && by.Is(producer.GCC)
}

// mayHaveZeroWidthBitField reports whether a struct of floats, which the psABI of arm64 returns at l, may come back in
// general registers.
//
// Heuristic: zero-width bit-fields. Before release 15, clang returns a struct of floats in general registers if it has
// a bit-field of no width, which the debug information leaves out. The sign is a caller that reads x0.
func (f *Frame) mayHaveZeroWidthBitField(l loc.Location) bool {
	return anyIn(l, f.isHiddenRegister) && f.IsReadByCaller(f.img.CPU.Results[0])
}

// IsReadByCaller reports whether some caller reads what the function leaves in a register.
func (f *Frame) IsReadByCaller(r arch.Reg) bool {
	for _, call := range f.img.Callers(f.Fn.Entry, nil) {
		if g, err := call.Fn.Graph(); err == nil && call.Flow == disasm.Call && g.ReadsFirst(call.Inst+1, r) {
			return true
		}
	}
	return false
}

// LacksVectors reports whether a convention puts some of a value in a vector register, though the function may have
// been compiled without those.
//
// Heuristic: soft floats. With -mgeneral-regs-only or -mno-sse, floats travel in general registers, and clang does not
// record the flag. A vector register is used only if something shows that they are in use: an instruction or a
// parameter of the function, its unit's flags or code, or a caller that reads one.
func (f *Frame) LacksVectors(l loc.Location) bool {
	c := f.img.CPU
	isVector := func(e plan.Expr) bool {
		r, ok := e.(plan.Reg)
		return ok && c.Go.FirstFloat <= arch.Reg(r) && arch.Reg(r) < c.Go.FirstFloat+8
	}
	if c != arch.AMD64 && c != arch.ARM64 || !anyIn(l, isVector) {
		return false
	}
	g, err := f.Fn.Graph()
	entry := f.entry()
	isInVector := func(d dwarf.DIE) bool {
		where, ok := entry.selectEntry(d.Locations(godwarf.AttrLocation))
		return ok && anyIn(loc.Evaluate(where.Expr, where.Unit, entry), isVector)
	}
	return (err != nil || !g.UsesVectors()) && !slices.ContainsFunc(entry.params(), isInVector) && !f.Fn.HasVectorFloats() && !f.IsReadByCaller(c.Go.FirstFloat)
}
