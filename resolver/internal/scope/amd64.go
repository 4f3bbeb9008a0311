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

// DWARF does not say enough to tell how a C or C++ function on x86-64 is called: it has no unnamed bit-fields, default
// arguments or constraints, and gcc does not record ms_abi. So each way that the types allow is held against the
// locations of the parameters and against the function's instructions, and a value is read where the rest agree.

// resultAMD64 locates, as a C or C++ function on x86-64 returns, its result of type t.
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
		return loc.Nowhere(f.errSeveralWays(t))
	}
	return calls[0].Result(t, atEntry)
}

// ErrDropped is why a result is absent, of which an optimizer may have removed a part.
var ErrDropped = loc.OptimizedOut("no caller uses all of it, so the compiler may not return it")

// isReadWhole reports whether callers read every register of a result. LLVM marks a function from which it has removed
// parameters or parts of the result, and does not say which.
func (f *Frame) isReadWhole(l loc.Location) bool {
	return !slices.ContainsFunc(l.Pieces, func(p loc.Piece) bool {
		r, inRegister := p.Value.(plan.Reg)
		return !inRegister || !f.IsReadByCaller(arch.Reg(r))
	})
}

func (f *Frame) compiler() abi.Compiler { return abi.CompilerOf(f.Fn.Compiler()) }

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

// isUndescribed reports whether clang has given a parameter no location at all, as it may even for one that is used.
// Without a prototype, an argument may have been promoted to another type.
func (f *Frame) isUndescribed(v dwarf.DIE) bool {
	return f.img.CPU == arch.AMD64 && f.At == f.Fn.Entry && v.Tag() == godwarf.TagFormalParameter && f.compiler() == abi.Clang &&
		!v.Own(godwarf.AttrLocation).Present() && (f.Fn.DIE.Attr(godwarf.AttrPrototyped).Flag() || !f.Fn.Unit().Language.IsC())
}

// uses reports whether the instructions of an x86-64 function show that it needs the register of a piece. One with
// preserve_all stores the vector registers whatever they hold.
func (f *Frame) uses(p loc.Piece) bool {
	r, inRegister := cmp.Or(p.Value, p.Addr).(plan.Reg)
	return f.img.CPU == arch.AMD64 && inRegister && (f.convention() == ccNormal || !f.isHidden(r)) && needs(f.Fn, arch.Reg(r), 0)
}

// needs reports whether a function uses the register that it was given, or passes it on to one that does.
func needs(fn *image.Func, r arch.Reg, depth int) bool {
	const deepest = 2
	g, err := fn.Graph()
	if err != nil {
		return false
	}
	return g.Uses(r) || depth < deepest && slices.ContainsFunc(g.PassesOn(r), func(to addr.Link) bool {
		callee := fn.Image.FuncAt(to)
		if callee == nil || callee.Entry != to || !callee.DIE.Valid() {
			return false
		}
		entry := New(Position{Fn: callee, At: to, Scope: callee.DIE})
		return entry.convention() == ccNormal && !entry.IsVariadic() && !entry.isWin64() && needs(callee, r, depth+1)
	})
}

// possibleCalls returns the ways to call the function that nothing in the file contradicts.
func (f *Frame) possibleCalls() []abi.Call {
	entry := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})
	params := entry.params()
	result := f.img.Types().Of(f.Fn.DIE)
	calls := f.compiler().Calls(result, f.typesOf(params))
	for i, d := range params {
		said := entry.passedIn(d)
		calls = slices.DeleteFunc(calls, func(c abi.Call) bool { return i < len(c.Args) && !entry.agree(said, c.Args[i]) })
	}
	g, err := f.Fn.Graph()
	if err != nil || f.isWin64() {
		return nil
	}
	receives, gives, ignoresFirst := remembered(g.Receives), remembered(g.Gives), g.Ignores(arch.AMD64.Args[0])
	isReceived := func(r arch.Reg) bool { return arch.AMD64.KernelShows(r) && receives(r) } // vector code merges into stale registers
	return slices.DeleteFunc(calls, func(c abi.Call) bool {
		return c.ReturnsInMemory() && ignoresFirst || slices.ContainsFunc(c.IdleResults(result), gives) ||
			len(c.Args) == len(params) && !entry.IsVariadic() && slices.ContainsFunc(c.Idle(), isReceived)
	})
}

func remembered(ask func(arch.Reg) bool) func(arch.Reg) bool {
	answers := map[arch.Reg]bool{}
	return func(r arch.Reg) bool {
		if _, asked := answers[r]; !asked {
			answers[r] = ask(r)
		}
		return answers[r]
	}
}

// isWin64 reports whether the function is known to have the attribute ms_abi. gcc gives that away only where it saves
// %xmm15 for its caller.
func (f *Frame) isWin64() bool {
	if !f.Fn.ByGCC() {
		return f.convention() == ccWin64
	}
	g, err := f.Fn.Graph()
	return err == nil && g.Saves(arch.AMD64.Go.FirstFloat+15)
}

// passesAsSystemV reports whether the stated convention differs from the psABI's at most in what the callee saves.
func (f *Frame) passesAsSystemV() bool {
	return slices.Contains([]uint64{ccNormal, ccNoCall, ccSystemV, ccPreserveMost, ccPreserveAll}, f.convention())
}

// isHomeSlot reports whether a parameter may be described by the slot that ms_abi reserves for an argument in a
// register. gcc does that even where it has optimized the store away.
func (f *Frame) isHomeSlot(v dwarf.DIE, t *types.Type, at plan.Expr) bool {
	const homeArea = 32
	if f.img.CPU != arch.AMD64 || v.Tag() != godwarf.TagFormalParameter || t.Size > 8 || t.Lang != types.C || !f.Fn.ByGCC() || !f.Fn.IsOptimized() {
		return false
	}
	offset, onStack := f.fromCFA(at)
	return onStack && offset >= 0 && offset < homeArea && v.Locations(godwarf.AttrLocation)[0].Kind == dwarf.Single &&
		(f.isWin64() || f.FollowsABI() && len(f.possibleCalls()) == 0)
}

// passedIn returns where the debug information has a parameter at the entry, as far as that can be believed. In
// optimized code, gcc may give a struct the registers to which it is about to be moved.
func (f *Frame) passedIn(param dwarf.DIE) loc.Location {
	t, l, list := f.img.Types().Of(param), f.Locate(param), param.Locations(godwarf.AttrLocation)
	if (t.Kind == types.Struct || t.Size > 8) && f.Fn.IsOptimized() && l.Home == nil && len(list) == 1 && list[0].Kind == dwarf.Single {
		return loc.Location{}
	}
	return l
}

// agree reports whether a parameter that is said to be in one place may have been passed in another, which has no
// pieces if it is on the stack.
func (f *Frame) agree(said, passed loc.Location) bool {
	if at, inMemory := said.Address(); inMemory && f.isStackArgument(at) {
		return passed.Pieces == nil
	}
	for half := range int64(2) {
		from, to := argumentRegisters(said.Part(64*half, 8)), argumentRegisters(passed.Part(64*half, 8))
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
