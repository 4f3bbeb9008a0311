package planner

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// results returns the operands of what the function returns.
//
// Heuristic: result by calling convention. DWARF does not describe where a result is, so we apply the ABI to its type.
// Without a type, the result is the raw result register, unless the function is a clone or Go code whose convention is
// unknown.
func (r *returnScope) results() []capture.Operand {
	fn, c := r.Fn, r.CPU()
	described := fn.DIE.Valid() && fn.Unit().Language != dwarf.LangAssembly
	t := fn.Image.Types().Of(fn.DIE)
	switch inlined := fn.Image.Types().Of(r.Scope); {
	case r.Scope != fn.DIE && inlined.Kind == types.Void:
		return nil
	case r.Scope != fn.DIE:
		return []capture.Operand{{Type: inlined, Loc: loc.Nowhere(loc.OptimizedOut("the call is inlined"))}}
	case described && fn.IsGo():
		return r.GoResults()
	case !described || t.Kind == types.Void && !fn.DIE.Attr(godwarf.AttrPrototyped).Flag() && !fn.Image.HasTypes(fn):
		r.UsedRaw = true
		x := r.Register(c.Results[0])
		if fn.IsGo() { // an index then means one of several results
			x.Type.Lang = types.Go
		}
		if _, known := fn.Image.GoRelease(); fn.IsGo() && (!known || fn.UsesGoStackABI()) || names.HasOwnConvention(fn.Symbol) {
			x.Loc = loc.Nowhere(loc.Unsupported("only debug information could say where %s leaves its result", fn.Symbol))
		}
		return []capture.Operand{x}
	case t.Kind == types.Void || t.Size == 0:
		return nil
	}
	atEntry := func(e plan.Expr) plan.Expr {
		// The ABI returns the hidden result pointer in %rax. An optimizer that sees all the callers may omit that, so
		// otherwise we save the pointer at the entry.
		if r.FollowsABI() && e == plan.Expr(plan.Reg(c.Args[0])) {
			return plan.Reg(c.Results[0])
		}
		saved, err := r.AtEntry(e)
		if err != nil {
			return plan.Fail(plan.Unset)
		}
		return r.kept(saved)
	}
	var l loc.Location
	if t.Lang == types.Rust && (c.WordSize == 8 || names.IsMangled(fn.DIE.LinkageName())) {
		l = r.rustResult(t, atEntry)
	} else {
		l = r.unlessDropped(r.Result(t, atEntry), t)
	}
	if r.LacksVectors(l) {
		l = loc.Nowhere(loc.Unsupported("the code of %s does not show that it returns floats in vector registers", fn.Name(fn.DIE)))
	}
	return []capture.Operand{{Type: t, Loc: l}}
}

// unlessDropped removes from a result the parts that the function may no longer compute.
//
// Heuristic: dead return values. LLVM's dead argument elimination and gcc's .isra clones stop returning a value that no
// caller uses, while DWARF keeps the declared type. For a clone, and for a local function of LLVM whose address is not
// taken, we trust a register only if some caller reads it.
func (r *returnScope) unlessDropped(l loc.Location, t *types.Type) loc.Location {
	const normal = 1
	fn, dropped := r.Fn, loc.OptimizedOut("no caller uses it, so the compiler may not compute it")
	convention, stated := fn.DIE.Attr(godwarf.AttrCalling).Uint()
	_, inMemory := l.Address()
	isClone := names.HasOwnConvention(fn.Symbol)
	isChecked := r.CPU() == arch.AMD64 && t.Lang == types.C // by scope.Result
	if t.Kind == types.Struct && (stated && convention != normal && !isChecked || isClone && inMemory) {
		return loc.Nowhere(loc.Unsupported("%s has a calling convention of its own", fn.Name(fn.DIE)))
	}
	if !isClone && (fn.Compiler().Is(producer.GCC) || !fn.IsOptimized() || !fn.Image.IsLocal(fn) || isCalledByPointer(fn)) {
		return l
	}
	pieces := slices.Clone(l.Pieces)
	partial := false
	for i, p := range pieces {
		if reg, ok := p.Value.(plan.Reg); ok && int64(i*r.CPU().WordSize) < t.Size && !isUsed(fn, arch.Reg(reg), 0) {
			pieces[i], partial = loc.Piece{Bits: p.Bits, Why: dropped}, true
		}
	}
	if partial && t.Kind == types.Struct && len(t.Layout().Variants) == 0 { // the remaining members may have moved to other registers
		return loc.Nowhere(dropped)
	}
	return loc.Location{Pieces: pieces, Home: l.Home}
}

// isCalledByPointer reports whether a function is known to have callers that an optimizer could not see.
func isCalledByPointer(fn *image.Func) bool {
	if fn.Image.CPU == arch.AMD64 {
		return fn.Image.IsAddressTaken(fn)
	}
	return len(fn.Image.Callers(fn.Entry, nil)) == 0
}

// maxResultForwarding bounds how many callers deep a result is followed when each only returns it. Past it the result
// counts as unused, and is nil.
const maxResultForwarding = 3

// isUsed reports whether any caller reads what a function leaves in a register.
func isUsed(fn *image.Func, r arch.Reg, depth int) bool {
	for _, call := range fn.Image.Callers(fn.Entry, nil) {
		use := disasm.Returned
		if call.Flow == disasm.Call {
			g, _ := call.Fn.Graph() // the call came from it
			use = g.UseOf(call.Inst, r)
		}
		passesOn := use == disasm.Returned && call.Fn != fn && depth < maxResultForwarding && call.Fn.DIE.Type().Valid()
		if use == disasm.Read || passesOn && (!fn.Image.IsLocal(call.Fn) || isUsed(call.Fn, r, depth+1)) {
			return true
		}
	}
	return false
}
