package planner

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// returning is what names mean as a call returns: the parameters as they were at its entry, and memory as it is now.
type returning struct {
	*scope.Frame
	keeper
}

// keeper carries words from an entry to its return.
type keeper struct {
	// saves are taken at the entry, into the slots from firstKept up.
	saves []plan.Expr
}

// keyStandIn stands for the call's key, which each exit computes in its own way.
const keyStandIn = plan.Reg(2001)

// firstKept lies past the slots that a frame after the prologue may use for itself.
const firstKept = scope.FirstSave + 32

// kept returns, at the return, what an expression gave at the entry.
func (r *keeper) kept(e plan.Expr) plan.Expr {
	if _, constant := e.(plan.Const); constant {
		return e
	}
	i := slices.Index(r.saves, e)
	if i < 0 {
		if i = len(r.saves); i > int(^plan.Slot(0)-firstKept) {
			return plan.Fail(plan.Unset)
		}
		r.saves = append(r.saves, e)
	}
	return plan.Saved{Slot: firstKept + plan.Slot(i), Frame: keyStandIn}
}

// keep carries a value from the entry to the return. The function may change or reuse what lies on the stack, so
// that is copied; anything else in memory is read at the return.
func (r *returning) keep(x capture.Operand, err error) (capture.Operand, error) {
	if err != nil {
		return x, err
	}
	x.Loc = offStack(x, r.CPU())
	at, inMemory := x.Loc.Address()
	switch g, isGo := r.Fn.Goroutine(); {
	case !isGo:
		x.Loc = x.Loc.Map(r.kept)
	case inMemory:
		x.Loc = loc.Memory(r.moved(at, g))
	default:
		x.Loc = r.keepMoving(x, g)
	}
	return x, nil
}

// offStack returns the location of a value, as words that can be kept if it lies on the stack.
func offStack(x capture.Operand, c *arch.CPU) loc.Location {
	const largest = 128
	at, inMemory := x.Loc.Address()
	if base, _ := plan.SplitOffset(at); inMemory && x.Type.Size > 0 && (base == plan.Expr(plan.Reg(c.SP)) || base == plan.Expr(plan.Reg(c.FP))) {
		var words []loc.Piece
		for bit := int64(0); bit < 8*min(x.Type.Size, largest); bit += 64 {
			bits := min(64, 8*x.Type.Size-bit)
			word, _ := x.Loc.Part(bit, bits).Word(int(bits), false)
			words = append(words, loc.Piece{Bits: bits, Value: word})
		}
		x.Loc.Pieces = words
	}
	return x.Loc
}

// keepMoving carries a Go value that is not in memory, and whose pointers may lead into the goroutine's stack.
func (r *returning) keepMoving(x capture.Operand, g plan.Expr) loc.Location {
	l := x.Loc.Map(r.kept)
	if x.Loc.Home != nil {
		l.Home = r.moved(x.Loc.Home, g)
	}
	parts := abi.GoParts(x.Type)
	if parts == nil && x.Type.Size > 0 && x.Loc.Gone() == nil {
		return loc.Nowhere(loc.Unsupported("it is too large to be kept until the return; capture it without $exit"))
	}
	for _, part := range parts {
		if word, why := x.Field(part).Word(); why == nil && part.Type.Kind == types.Pointer {
			end := part.Bit + 64
			l.Pieces = slices.Concat(l.Part(0, part.Bit).Pieces, loc.Value(r.moved(word, g), 64).Pieces, l.Part(end, 8*x.Type.Size-end).Pieces)
		}
	}
	return l
}

// moved returns, at the return, a pointer from the entry. If it led into the stack of the goroutine g, which is
// copied as it grows, it keeps its distance from the top. A runtime.g begins with the bounds of its stack.
func (r *returning) moved(pointer, g plan.Expr) plan.Expr {
	low, high := plan.Load{Addr: g, Size: 8}, plan.Load{Addr: plan.Plus(g, 8), Size: 8}
	depth := plan.Combine(plan.Sub, high, pointer)
	depth = r.kept(plan.If(plan.Combine(plan.LeU, depth, plan.Combine(plan.Sub, high, low)), depth, plan.Const(0)))
	return plan.If(depth, plan.Combine(plan.Sub, high, depth), r.kept(pointer))
}

func (r *returning) Variable(name string) (capture.Operand, error) {
	return r.keep(r.Frame.Variable(name))
}

func (r *returning) Register(reg arch.Reg) capture.Operand {
	return capture.Operand{Type: types.Raw(r.CPU().WordSize), Loc: loc.Register(r.CPU(), reg)}
}

func (r *returning) Special(name string) (capture.Operand, error) {
	if name != "retval" {
		return r.keep(r.Frame.Special(name))
	}
	results := r.results()
	switch len(results) {
	case 0:
		return capture.Operand{}, &capture.Unknown{Message: r.Fn.Name(r.Scope) + " returns nothing, so it has no $retval"}
	case 1:
		return results[0], nil
	}
	return capture.Tuple(results), nil
}

// results returns what the function returns.
func (r *returning) results() []capture.Operand {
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
		// The pointer to a result comes back in %rax, unless an optimizer that sees all the callers does not bother.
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

// unlessDropped takes out of a result what an optimizer that sees all the callers may have stopped returning.
func (r *returning) unlessDropped(l loc.Location, t *types.Type) loc.Location {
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
	if partial && t.Kind == types.Struct && len(t.Layout().Variants) == 0 { // what is left may have moved up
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

// isUsed reports whether any caller reads what a function leaves in a register.
func isUsed(fn *image.Func, r arch.Reg, depth int) bool {
	const deepest = 3
	for _, call := range fn.Image.Callers(fn.Entry, nil) {
		use := disasm.Returned
		if call.Flow == disasm.Call {
			g, _ := call.Fn.Graph() // the call came from it
			use = g.UseOf(call.Inst, r)
		}
		passesOn := use == disasm.Returned && call.Fn != fn && depth < deepest && call.Fn.DIE.Type().Valid()
		if use == disasm.Read || passesOn && (!fn.Image.IsLocal(call.Fn) || isUsed(call.Fn, r, depth+1)) {
			return true
		}
	}
	return false
}
