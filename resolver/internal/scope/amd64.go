package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// resultAMD64 locates the result, of type t, of a C or C++ function that is returning on x86-64.
//
// Heuristic: stated conventions. clang records ms_abi, vectorcall and other attributes in DW_AT_calling_convention. A
// scalar comes back in the same register under all of them. An aggregate is located for ms_abi, and for vectorcall if
// it is returned in memory. Under any other convention it is absent.
func (f *Frame) resultAMD64(t *types.Type, atEntry abi.AtEntry) loc.Location {
	calls := f.compiler().Calls(t, nil)
	isSettled := len(calls) == 1
	switch {
	case t.Kind != types.Struct && t.Kind != types.Complex && !t.Vector && t.Size <= 8:
		return abi.Result(arch.AMD64, t, atEntry) // ms_abi has it in the same register
	case f.isWin64() && !f.img.IsLocal(f.Fn):
		return abi.ResultWin64(t)
	case f.convention() == ccVectorcall && !f.img.IsLocal(f.Fn) && isSettled && calls[0].ReturnsInMemory():
		return loc.Memory(plan.Reg(arch.AMD64.Results[0])) // on Linux, clang classifies its types by the psABI
	case f.convention() == ccNoCall && f.compiler() == abi.Clang && isSettled && !calls[0].ReturnsInMemory():
		if !f.isReadWhole(calls[0].Result(t, atEntry)) {
			return loc.Nowhere(ErrDropped)
		}
	case f.convention() != ccNormal && f.convention() != ccSystemV:
		return loc.Nowhere(f.errOwnConvention())
	case isSettled && calls[0].ReturnsInMemory() && t.Size > 16:
	case f.FollowsABI(), !f.Fn.IsOptimized(), isSettled && f.Fn.Compiler().Is(producer.GCC):
		calls = f.possibleCalls()
	}
	switch {
	case len(calls) == 0:
		return loc.Nowhere(loc.Unsupported("%s does not return a %v in any way that is known", f.Fn.Name(f.Fn.DIE), t))
	case slices.ContainsFunc(calls, func(c abi.Call) bool { return !c.ReturnsLike(calls[0]) }):
		return loc.Nowhere(f.errAmbiguousResult(t))
	}
	return calls[0].Result(t, atEntry)
}

// ErrDropped is why a result is absent when an optimizer may have removed a part of it.
var ErrDropped = loc.OptimizedOut("no caller uses all of it, so the compiler may not return it")

// isReadWhole reports whether some caller reads each register of a result.
//
// Heuristic: dead results. LLVM marks a function DW_CC_nocall when it has removed parameters or parts of the result,
// and does not say which. The result is used only if every part of it is read by a caller.
func (f *Frame) isReadWhole(l loc.Location) bool {
	return !slices.ContainsFunc(l.Pieces, func(p loc.Piece) bool {
		r, inRegister := p.Value.(plan.Reg)
		return !inRegister || !f.IsReadByCaller(arch.Reg(r))
	})
}

// argumentAMD64 locates parameter i at the entry, if it is in registers or behind one. Otherwise it has no pieces.
func (f *Frame) argumentAMD64(i int) loc.Location {
	calls := f.possibleCalls()
	samePiece := func(a, b loc.Piece) bool { return a.Value == b.Value && a.Addr == b.Addr }
	differs := func(c abi.Call) bool {
		return i >= len(c.Args) || !slices.EqualFunc(c.Args[i].Pieces, calls[0].Args[i].Pieces, samePiece)
	}
	if len(calls) == 0 || slices.ContainsFunc(calls, differs) {
		return loc.Location{}
	}
	return calls[0].Args[i]
}

// possibleCalls returns the candidate conventions of the function that nothing in the file contradicts.
//
// Heuristic: convention by elimination. The debug information does not determine how a function is called on x86-64. It
// omits unnamed bit-fields, default arguments and constraints, and flags such as -fpcc-struct-return may go unrecorded.
// So every assignment of registers that the types allow is a candidate. One is dropped if a parameter is described
// elsewhere, if the function ignores the result pointer, if it sets a result register that the candidate leaves idle,
// or if it reads such an argument register. A value is located only where all the remaining candidates agree.
func (f *Frame) possibleCalls() []abi.Call {
	entry := f.entry()
	params := entry.params()
	result := f.img.Types().Of(f.Fn.DIE)
	calls := f.compiler().Calls(result, f.typesOf(params))
	for i, d := range params {
		stated := entry.passedIn(d)
		calls = slices.DeleteFunc(calls, func(c abi.Call) bool { return i < len(c.Args) && !entry.isCompatible(stated, c.Args[i]) })
	}
	g, err := f.Fn.Graph()
	if err != nil || f.isWin64() {
		return nil
	}
	receives, gives, ignoresFirst := memoize(g.Receives), memoize(g.Gives), g.Ignores(arch.AMD64.Args[0])
	// Vector code often merges into a register that holds garbage, so a read of one shows nothing.
	isReceived := func(r arch.Reg) bool { return arch.AMD64.KernelShows(r) && receives(r) }
	return slices.DeleteFunc(calls, func(c abi.Call) bool {
		return c.ReturnsInMemory() && ignoresFirst || slices.ContainsFunc(c.IdleResults(result), gives) ||
			len(c.Args) == len(params) && !entry.IsVariadic() && slices.ContainsFunc(c.Idle(), isReceived)
	})
}

func memoize(ask func(arch.Reg) bool) func(arch.Reg) bool {
	answers := map[arch.Reg]bool{}
	return func(r arch.Reg) bool {
		if _, asked := answers[r]; !asked {
			answers[r] = ask(r)
		}
		return answers[r]
	}
}

// passedIn returns where the debug information puts a parameter at the entry, as evidence for possibleCalls. It has no
// pieces for a struct that has one location in optimized code, since that may be where gcc is about to move it; see
// "split parameters".
func (f *Frame) passedIn(param dwarf.DIE) loc.Location {
	t, l, list := f.img.Types().Of(param), f.Locate(param), param.Locations(godwarf.AttrLocation)
	if (t.Kind == types.Struct || t.Size > 8) && f.Fn.IsOptimized() && l.Home == nil && len(list) == 1 && list[0].Kind == dwarf.Single {
		return loc.Location{}
	}
	return l
}

// isCompatible reports whether a parameter that is described at stated may have been passed at passed, which has no
// pieces for an argument on the stack.
func (f *Frame) isCompatible(stated, passed loc.Location) bool {
	if at, inMemory := stated.Address(); inMemory && f.isStackArgument(at) {
		return passed.Pieces == nil
	}
	for half := range int64(2) {
		from, to := argumentRegisters(stated.Part(64*half, 8)), argumentRegisters(passed.Part(64*half, 8))
		isPadding := passed.Pieces != nil && to == nil
		if from != nil && !isPadding && (to == nil || !slices.Contains(from, to[0])) {
			return false
		}
	}
	return true
}

// argumentRegisters returns the registers, of those in which x86-64 passes arguments, that a location depends on.
func argumentRegisters(l loc.Location) []arch.Reg {
	var regs []arch.Reg
	anyIn(l, func(e plan.Expr) bool {
		if r, ok := e.(plan.Reg); ok && (slices.Contains(arch.AMD64.Args, arch.Reg(r)) || arch.Reg(r) >= arch.AMD64.Go.FirstFloat && arch.Reg(r) < arch.AMD64.Go.FirstFloat+8) {
			regs = append(regs, arch.Reg(r))
		}
		return false
	})
	return regs
}
