package frame

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/names"
	"probescript/resolver/internal/types"
)

// Each compiler describes some values of several parts badly. Its calling convention says where they are.

// mended locates a variable of type t.
func (f *Frame) mended(v dwarf.DIE, t *types.Type) loc.Location {
	l := f.Locate(v)
	at, inMemory := l.Address()
	switch {
	case f.Fn.IsGo():
		return f.goVariable(v, t, l)
	case t.Kind != types.Struct && t.Kind != types.Array && t.Size <= 8:
		return l
	case inMemory && f.isStackArgument(at) && f.isIndirect(t): // LLVM describes the pointer as the value itself
		return loc.Memory(plan.Load{Addr: at, Size: uint8(f.img.CPU.WordSize)})
	case t.Lang == types.C:
		return f.inRegisters(v, t, l)
	}
	return l
}

// isStackArgument reports whether an address lies where the caller puts arguments.
func (f *Frame) isStackArgument(at plan.Expr) bool {
	cfa, err := f.CFA()
	base, offset := plan.SplitOffset(at)
	cfaBase, cfaOffset := plan.SplitOffset(cfa)
	return err == nil && base == cfaBase && offset >= cfaOffset
}

// isIndirect reports whether a stack argument of this type is a pointer to the value.
func (f *Frame) isIndirect(t *types.Type) bool {
	if t.Lang != types.Rust {
		return t.Passing() == types.ByReference
	}
	// Nothing marks an extern "C" function, which does take the value on the stack, but it does so with registers left.
	words := 0
	for _, param := range own(f.Fn.DIE) {
		if param.Tag() == godwarf.TagFormalParameter {
			if words++; f.img.Types().Of(param).Kind == types.Struct {
				words++
			}
		}
	}
	return words > len(f.img.CPU.Args) && f.Fn.DIE.Valid() && names.IsMangled(f.Fn.Symbol) && abi.RustOf(f.Fn.Unit().Producer).Indirect(f.img.CPU, t)
}

// inRegisters locates, at the entry, a C or C++ parameter of several parts. LLVM describes each part only from where
// the function has shifted it out of its register, and gcc may give the registers to which it is about to be moved.
func (f *Frame) inRegisters(v dwarf.DIE, t *types.Type, said loc.Location) loc.Location {
	params := f.params()
	i := slices.Index(params, v)
	if i < 0 || f.At != f.Fn.Entry || f.Scope != f.Fn.DIE || !f.isFirstArrival() || !f.Fn.IsOptimized() || !f.FollowsABI() {
		return said
	}
	list := v.Locations(godwarf.AttrLocation)
	whole := !slices.ContainsFunc(said.Part(0, 8*t.Size).Pieces, func(p loc.Piece) bool { return p.Why != nil })
	if whole && (len(list) != 1 || list[0].Kind != dwarf.Single) {
		return said
	}
	args := make([]*types.Type, len(params))
	for i, d := range params {
		args[i] = f.img.Types().Of(d)
	}
	passed := abi.GeneralArgumentsARM64(args)
	if f.img.CPU == cpu.AMD64 {
		passed = abi.RegisterArguments(f.img.Types().Of(f.Fn.DIE), args)
	}
	for i, l := range passed {
		if args[i].Kind != types.Struct && !f.mayBeAt(params[i], l) {
			return said
		}
	}
	if i >= len(passed) || passed[i].Pieces == nil {
		return said
	}
	l := passed[i]
	for half := range l.Pieces { // LLVM's callers do not set a register that the function ignores
		described := func(where dwarf.Location) bool {
			return loc.Evaluate(where.Expr, where.Unit, New(f.Position)).Part(64*int64(half), 64).Gone() == nil
		}
		if !f.Fn.ByGCC() && !slices.ContainsFunc(list, described) {
			l.Pieces[half] = loc.Piece{Bits: 64, Why: loc.OptimizedOut("the compiler did not keep this part of it")}
		}
	}
	return l
}

// FollowsABI reports whether the function is one for x86-64 or arm64 whose calling convention no optimizer has changed.
func (f *Frame) FollowsABI() bool {
	const normal = 1
	convention, stated := f.Fn.DIE.Attr(godwarf.AttrCalling).Uint()
	return (f.img.CPU == cpu.AMD64 || f.img.CPU == cpu.ARM64) && (!stated || convention == normal) && !names.HasOwnConvention(f.Fn.Symbol) &&
		(f.Fn.ByGCC() || !f.img.IsLocal(f.Fn))
}
