package planner

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/types"
)

// rustResult locates the result of a Rust function.
//
// Heuristic: Rust's unspecified ABI. DWARF does not say whether a function is extern "C", and rustc's own convention
// changes between releases. We list the candidate locations, discard those that the code of the function and its
// callers contradicts, and keep the parts on which the rest agree.
func (r *returnScope) rustResult(t *types.Type, atEntry abi.AtEntry) loc.Location {
	candidates := r.matchingCode(t, abi.RustOf(r.Fn.Compiler()).Results(r.CPU(), t, atEntry))
	return r.agreedResult(t, candidates, loc.Unsupported(`how it is returned depends on extern "C" or on repr(C), and nothing says whether they apply`))
}

// agreedResult locates the parts of a result on which the candidates agree, and which the function still computes. why
// is the reason for the parts on which they differ.
func (r *returnScope) agreedResult(t *types.Type, candidates []loc.Location, why error) loc.Location {
	const normal = 1
	fn, c := r.Fn, r.CPU()
	rust := abi.RustOf(fn.Compiler())
	if !rust.IsKnown() {
		why = loc.Unsupported("the calling convention of this release of rustc is not known")
	}
	l := abi.Agreed(t, candidates, why)
	if l.Gone() != nil {
		return l
	}
	if !rust.IsKnown() && !isInMemory(l) && (t.Kind == types.Struct || t.Kind == types.Array) { // nothing shows which part is in which register
		return loc.Nowhere(why)
	}
	// When LLVM drops a scalar that no caller uses, the next one takes its register. It gives such a function
	// DW_CC_nocall.
	convention, stated := fn.DIE.Attr(godwarf.AttrCalling).Uint()
	if !stated || convention == normal {
		return r.unlessDropped(l, t)
	}
	dropped := loc.Nowhere(scope.ErrDropped)
	if takes, _ := r.TakesResultPointer(); isInMemory(l) && !takes {
		return dropped
	}
	for _, reg := range resultRegisters(c) {
		if slices.ContainsFunc(candidates, func(l loc.Location) bool { return abi.Uses(t, l, reg) }) && !r.IsReadByCaller(reg) {
			return dropped
		}
	}
	return l
}

func isInMemory(l loc.Location) bool {
	_, ok := l.Address()
	return ok
}

func resultRegisters(c *arch.CPU) []arch.Reg {
	return append(slices.Clone(c.Results), c.Go.FirstFloat, c.Go.FirstFloat+1)
}

// matchingCode returns those candidate locations of a result that fit the instructions of the function and of its
// callers.
func (r *returnScope) matchingCode(t *types.Type, all []loc.Location) []loc.Location {
	if len(all) == 1 || !slices.ContainsFunc(all, func(l loc.Location) bool { return !isInMemory(l) }) {
		return all
	}
	candidates := slices.Clone(all)
	if takes, shown := r.TakesResultPointer(); shown && slices.ContainsFunc(all, isInMemory) {
		candidates = slices.DeleteFunc(candidates, func(l loc.Location) bool { return isInMemory(l) != takes })
	}
	for _, reg := range resultRegisters(r.CPU()) {
		uses := func(l loc.Location) bool { return abi.Uses(t, l, reg) || isInMemory(l) && reg == r.CPU().Results[0] }
		decides := slices.ContainsFunc(all, uses) && slices.ContainsFunc(candidates, func(l loc.Location) bool { return !uses(l) })
		if decides && r.returnsIn(reg) {
			candidates = slices.DeleteFunc(candidates, func(l loc.Location) bool { return !uses(l) })
		}
	}
	return candidates
}

// returnsIn reports whether the function, or one of its callers, shows that it returns something in a register.
func (r *returnScope) returnsIn(reg arch.Reg) bool {
	g, err := r.Fn.Graph()
	return err == nil && g.LeavesIn(reg) || r.IsReadByCaller(reg)
}
