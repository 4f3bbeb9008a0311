package scope

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// locateCorrected locates a variable of type t. It uses the calling convention where a compiler describes the variable badly.
func (f *Frame) locateCorrected(v dwarf.DIE, t *types.Type) loc.Location {
	l := f.Locate(v)
	at, inMemory := l.Address()
	switch {
	case f.Fn.IsGo():
		return f.goVariable(v, t, l)
	case f.Fn.IsOptimized() && isPromotedFloat(v, t) && l.Gone() == nil:
		return loc.Nowhere(loc.OptimizedOut("without a prototype it is passed as a double, which the compiler describes as a float"))
	case inMemory && f.isHomeSlot(v, t, at):
		return loc.Nowhere(loc.OptimizedOut("the compiler describes it by a stack slot that the function need not fill"))
	case t.Kind != types.Struct && t.Kind != types.Array && t.Size <= 8 && !f.isUndescribed(v):
		return l
	}
	if inMemory && f.isStackArgument(at) {
		if corrected, ok := f.indirectOnStack(v, t, at); ok {
			return corrected
		}
	}
	if t.Lang == types.C {
		return f.inRegisters(v, t, l)
	}
	return l
}

// indirectOnStack locates a value that the debug information puts among the arguments on the stack. It is false if that
// location is right as it is.
//
// Heuristic: indirect stack arguments. Where a convention passes a pointer to the value in a stack slot, LLVM describes
// the slot as the value itself. That happens for a C++ class with a nontrivial copy constructor or destructor, for a
// struct of more than 8 bytes under ms_abi, and in Rust. For a known release of clang the pointer is followed. For
// another compiler than gcc, or another convention, the slot may hold either, and the value is absent.
func (f *Frame) indirectOnStack(v dwarf.DIE, t *types.Type, at plan.Expr) (loc.Location, bool) {
	pointee := loc.Memory(plan.Load{Addr: at, Size: uint8(f.img.CPU.WordSize)})
	isOptimizedAMD64 := f.img.CPU == arch.AMD64 && f.Fn.IsOptimized()
	switch {
	case t.Lang == types.Rust:
		return f.rustOnStack(v, t, at), true
	case isOptimizedAMD64 && f.convention() == ccWin64 && f.compiler() == abi.Clang && t.Kind == types.Struct && t.Size > 8:
		return pointee, true
	case isOptimizedAMD64 && !f.passesAsSystemV():
		return loc.Nowhere(f.errOwnConvention()), true
	case t.Passing() == types.ByReference && f.compiler() == abi.Clang:
		return pointee, true
	case t.Passing() != types.ByValue && !f.Fn.ByGCC():
		return loc.Nowhere(loc.Unsupported("its stack slot may hold the value or a pointer to it, and this compiler does not say which")), true
	}
	return loc.Location{}, false
}

// isPromotedFloat reports whether v is a float parameter of an old-style C definition.
//
// Heuristic: promoted floats. Without a prototype, callers pass a float as a double, but optimized code describes the
// register that holds the double as the float. Its low bits would be read as a wrong number, so the parameter is
// absent.
func isPromotedFloat(v dwarf.DIE, t *types.Type) bool {
	if t.Kind != types.Float || t.Size != 4 || v.Tag() != godwarf.TagFormalParameter {
		return false
	}
	function := v.Origin().Parent()
	return function.Valid() && function.Unit().Language.IsC() && !function.Attr(godwarf.AttrPrototyped).Flag()
}

// isHomeSlot reports whether a parameter may be described by the stack slot that ms_abi reserves for an argument in a
// register.
//
// Heuristic: home slots. gcc describes a parameter of an ms_abi function by its home slot even where it has optimized
// the store away, and does not record the attribute. So a parameter in the 32 bytes above the CFA is absent if the
// function is known to be ms_abi, or if its parameters contradict the System V convention.
func (f *Frame) isHomeSlot(v dwarf.DIE, t *types.Type, at plan.Expr) bool {
	const homeArea = 32
	if f.img.CPU != arch.AMD64 || v.Tag() != godwarf.TagFormalParameter || t.Size > 8 || t.Lang != types.C || !f.Fn.ByGCC() || !f.Fn.IsOptimized() {
		return false
	}
	offset, onStack := f.fromCFA(at)
	return onStack && offset >= 0 && offset < homeArea && v.Locations(godwarf.AttrLocation)[0].Kind == dwarf.Single &&
		(f.isWin64() || f.FollowsABI() && len(f.possibleCalls()) == 0)
}

// inRegisters locates, at the entry, a C or C++ parameter that has several parts or no location. The debug information
// puts it at stated.
//
// Heuristic: split parameters. LLVM describes each member of a struct only after the function has shifted it out of its
// register, and gcc may give the registers to which the struct is about to be moved. So at the entry of an optimized
// function, the calling convention replaces a location that is incomplete or is not from a list.
//
// Heuristic: unused argument registers. LLVM's callers do not set a register that the function ignores. Except under
// gcc, each register is used only if the location list describes that part somewhere, or if the instructions read it.
func (f *Frame) inRegisters(v dwarf.DIE, t *types.Type, stated loc.Location) loc.Location {
	params := f.params()
	i := slices.Index(params, v)
	if i < 0 || f.At != f.Fn.Entry || f.Scope != f.Fn.DIE || !f.isEntryOnlyCalled() || !f.Fn.IsOptimized() || !f.FollowsABI() {
		return stated
	}
	list := v.Locations(godwarf.AttrLocation)
	whole := !slices.ContainsFunc(stated.Part(0, 8*t.Size).Pieces, func(p loc.Piece) bool { return p.Why != nil })
	if whole && (len(list) != 1 || list[0].Kind != dwarf.Single) {
		return stated
	}
	var l loc.Location
	if f.img.CPU == arch.AMD64 {
		l = f.argumentAMD64(i)
	} else {
		l = f.argumentARM64(params, i)
	}
	if l.Pieces == nil || f.LacksVectors(l) {
		return stated
	}
	for half := range l.Pieces {
		described := func(where dwarf.Location) bool {
			return loc.Evaluate(where.Expr, where.Unit, New(f.Position)).Part(64*int64(half), 64).Gone() == nil
		}
		if !f.Fn.Compiler().Is(producer.GCC) && !slices.ContainsFunc(list, described) && !f.usesPiece(l.Pieces[half]) {
			l.Pieces[half] = loc.Piece{Bits: 64, Why: loc.OptimizedOut("the compiler did not keep this part of it")}
		}
	}
	return l
}

// isUndescribed reports whether this is the entry of a function for x86-64, and clang has given the parameter v no
// location at all.
//
// Heuristic: undescribed parameters. clang may do that even to a parameter that is used, which is then taken from the
// calling convention. A function without a prototype is left out, since its arguments may have been promoted to other
// types.
func (f *Frame) isUndescribed(v dwarf.DIE) bool {
	return f.img.CPU == arch.AMD64 && f.At == f.Fn.Entry && v.Tag() == godwarf.TagFormalParameter && f.compiler() == abi.Clang &&
		!v.Own(godwarf.AttrLocation).Present() && (f.Fn.DIE.Attr(godwarf.AttrPrototyped).Flag() || !f.Fn.Unit().Language.IsC())
}

// usesPiece reports whether the instructions of an x86-64 function show that it needs the register of a piece. A
// function with preserve_all stores the vector registers whatever they hold, so that shows nothing.
func (f *Frame) usesPiece(p loc.Piece) bool {
	r, inRegister := cmp.Or(p.Value, p.Addr).(plan.Reg)
	return f.img.CPU == arch.AMD64 && inRegister && (f.convention() == ccNormal || !f.isHiddenRegister(r)) && needsRegister(f.Fn, arch.Reg(r), 0)
}

// needsRegister reports whether a function uses the value that it was given in a register, or passes it on to a
// function that does.
func needsRegister(fn *image.Func, r arch.Reg, depth int) bool {
	const maxDepth = 2
	g, err := fn.Graph()
	if err != nil {
		return false
	}
	return g.Uses(r) || depth < maxDepth && slices.ContainsFunc(g.PassesOn(r), func(to addr.Link) bool {
		callee := fn.Image.FuncAt(to)
		if callee == nil || callee.Entry != to || !callee.DIE.Valid() {
			return false
		}
		entry := entryOf(callee)
		return entry.convention() == ccNormal && !entry.IsVariadic() && !entry.isWin64() && needsRegister(callee, r, depth+1)
	})
}

// argumentARM64 locates parameter i at the entry, if it is in general registers or behind one. Otherwise the location
// has no pieces. The convention is not used at all if the debug information contradicts it for some scalar parameter.
func (f *Frame) argumentARM64(params []dwarf.DIE, i int) loc.Location {
	args := f.typesOf(params)
	passed := abi.GeneralArgumentsARM64(args)
	for i, l := range passed {
		if args[i].Kind != types.Struct && !f.mayBeAt(params[i], l) {
			return loc.Location{}
		}
	}
	if i >= len(passed) {
		return loc.Location{}
	}
	return passed[i]
}

// mayBeAt is false if, at the entry, the debug information puts a parameter of one word in another register than l.
func (f *Frame) mayBeAt(d dwarf.DIE, l loc.Location) bool {
	stated := f.entry().Locate(d)
	if len(stated.Pieces) != 1 || len(l.Pieces) != 1 {
		return true
	}
	r, inRegister := stated.Pieces[0].Value.(plan.Reg)
	return !inRegister || l.Pieces[0].Value == plan.Expr(r)
}
