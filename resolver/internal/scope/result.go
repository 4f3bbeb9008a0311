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

// Flags move results: -freg-struct-return, -fpcc-struct-return, -mgeneral-regs-only. Where the unit does not record its flags,
// or its compiler is not known, the function's instructions must bear the psABI out.

// Result locates, as a function with C's convention returns, its result of type t.
func (f *Frame) Result(t *types.Type, atEntry abi.AtEntry) loc.Location {
	c := f.img.CPU
	l := abi.Result(c, t, atEntry)
	switch c {
	case arch.AMD64:
		return f.resultAMD64(t, atEntry)
	case arch.ARM:
		l = abi.ResultARM(t, f.img.HardFloat && !f.IsVariadic(), atEntry)
	}
	if t.Kind == types.Struct && l.Gone() == nil && !f.bearsOut(t, l) {
		return loc.Nowhere(f.errSeveralWays(t))
	}
	return l
}

func (f *Frame) errSeveralWays(t *types.Type) error {
	return loc.Unsupported("a %v may be returned in several ways, and the code of %s does not show which", t, f.Fn.Name(f.Fn.DIE))
}

// bearsOut reports whether a struct is surely returned at l, where the psABI of a CPU other than x86-64 has it.
func (f *Frame) bearsOut(t *types.Type, l loc.Location) bool {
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
		// A bit-field of no width, which DWARF leaves out, sends floats to the general registers before clang 15.
		if anyIn(l, f.isHidden) && f.IsReadByCaller(f.img.CPU.Results[0]) {
			return false
		}
		return isKnown || err == nil && g.Ignores(x8)
	}
	return isKnown || inMemory && by.Is(producer.GCC)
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

// LacksVectors reports whether a convention puts some of a value in a vector register, and nothing shows that the function
// was compiled to use those.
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
	entry := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})
	isInVector := func(d dwarf.DIE) bool {
		where, ok := entry.choose(d.Locations(godwarf.AttrLocation))
		return ok && anyIn(loc.Evaluate(where.Expr, where.Unit, entry), isVector)
	}
	return (err != nil || !g.UsesVectors()) && !slices.ContainsFunc(entry.params(), isInVector) && !f.Fn.HasVectorFloats() && !f.IsReadByCaller(c.Go.FirstFloat)
}
