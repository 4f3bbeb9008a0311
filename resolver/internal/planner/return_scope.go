package planner

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/tls"
	"probescript/resolver/internal/types"
)

// returnScope resolves names at a return. Parameters have their values from the entry, and memory is as it is now.
type returnScope struct {
	*scope.Frame
	entrySaver
}

// entrySaver carries words from an entry to its return, in slots.
type entrySaver struct {
	// saves are taken at the entry, into the slots from firstKept up.
	saves []plan.Expr
}

// keyPlaceholder stands for the call's slot key, which each exit computes differently.
const keyPlaceholder = plan.Reg(2001)

// firstKept lies past the slots that an entry after the prologue may use for its own entry values.
const firstKept = scope.FirstSave + 32

// kept returns an expression that gives, at the return, what e gave at the entry.
func (r *entrySaver) kept(e plan.Expr) plan.Expr {
	if _, constant := e.(plan.Const); constant {
		return e
	}
	i := slices.Index(r.saves, e)
	if i < 0 {
		if i = len(r.saves); i > int(plan.LastSiteSlot-firstKept) {
			return plan.Fail(plan.Unset)
		}
		r.saves = append(r.saves, e)
	}
	return plan.Saved{Slot: firstKept + plan.Slot(i), Frame: keyPlaceholder}
}

// keep carries a value from the entry to the return.
//
// Heuristic: stack arguments are copied. A function may change or reuse the stack slots of its arguments, so we save
// their contents at the entry. Anything else in memory is read at the return.
func (r *returnScope) keep(x capture.Operand, err error) (capture.Operand, error) {
	if err != nil {
		return x, err
	}
	x.Loc = offStack(x, r.CPU())
	at, inMemory := x.Loc.Address()
	switch g, isGo := r.Fn.Goroutine(); {
	case tls.IsAddress(at, r.CPU()): // the call may have allocated the thread's block, or ended on another thread
		pc := plan.Expr(plan.Reg(r.CPU().PC))
		x.Loc = loc.Memory(plan.Rewrite(at, func(e plan.Expr) plan.Expr {
			if e == pc {
				return r.kept(e)
			}
			return e
		}))
	case !isGo:
		x.Loc = x.Loc.Map(r.kept)
	case inMemory:
		x.Loc = loc.Memory(r.afterStackCopy(at, g))
	default:
		x.Loc = r.keepGoValue(x, g)
	}
	return x, nil
}

// maxStackCopy bounds the bytes of one stack argument that are saved. The rest of it is nil at the return.
const maxStackCopy = 128

// offStack returns the location of a value. If that is on the stack, it is given as words that can be saved.
func offStack(x capture.Operand, c *arch.CPU) loc.Location {
	at, inMemory := x.Loc.Address()
	if base, _ := plan.SplitOffset(at); inMemory && x.Type.Size > 0 && (base == plan.Expr(plan.Reg(c.SP)) || base == plan.Expr(plan.Reg(c.FP))) {
		return inWords(x)
	}
	return x.Loc
}

// inWords returns the location of a value in memory as words that can be saved.
func inWords(x capture.Operand) loc.Location {
	var words []loc.Piece
	for bit := int64(0); bit < 8*min(x.Type.Size, maxStackCopy); bit += 64 {
		bits := min(64, 8*x.Type.Size-bit)
		word, _ := x.Loc.Part(bit, bits).Word(int(bits), false)
		words = append(words, loc.Piece{Bits: bits, Value: word})
	}
	x.Loc.Pieces = words
	return x.Loc
}

// keepGoValue carries a Go value that is not in memory, and whose pointers may lead into the goroutine's stack.
func (r *returnScope) keepGoValue(x capture.Operand, g plan.Expr) loc.Location {
	l := x.Loc.Map(r.kept)
	if x.Loc.Home != nil {
		l.Home = r.afterStackCopy(x.Loc.Home, g)
	}
	parts := abi.GoParts(x.Type)
	if parts == nil && x.Type.Size > 0 && x.Loc.Gone() == nil {
		return loc.Nowhere(loc.Unsupported("it is too large to be kept until the return; capture it without $exit"))
	}
	for _, part := range parts {
		if word, why := x.Field(part).Word(); why == nil && part.Type.Kind == types.Pointer {
			end := part.Bit + 64
			l.Pieces = slices.Concat(l.Part(0, part.Bit).Pieces, loc.Value(r.afterStackCopy(word, g), 64).Pieces, l.Part(end, 8*x.Type.Size-end).Pieces)
		}
	}
	return l
}

// afterStackCopy returns, at the return, a pointer from the entry.
//
// Heuristic: goroutine stack growth. Go copies a stack when it grows, and a saved pointer into the old one would
// dangle. If the pointer lay within the stack of goroutine g, we save its distance from the top instead. A runtime.g
// begins with the bounds of its stack.
func (r *returnScope) afterStackCopy(pointer, g plan.Expr) plan.Expr {
	low, high := plan.Load{Addr: g, Size: 8}, plan.Load{Addr: plan.Plus(g, 8), Size: 8}
	depth := plan.Combine(plan.Sub, high, pointer)
	depth = r.kept(plan.If(plan.Combine(plan.LeU, depth, plan.Combine(plan.Sub, high, low)), depth, plan.Const(0)))
	return plan.If(depth, plan.Combine(plan.Sub, high, depth), r.kept(pointer))
}

func (r *returnScope) Variable(name string) (capture.Operand, error) {
	return r.keep(r.Frame.Variable(name))
}

func (r *returnScope) Register(reg arch.Reg) capture.Operand {
	return capture.Operand{Type: types.Raw(r.CPU().WordSize), Loc: loc.Register(r.CPU(), reg)}
}

func (r *returnScope) Special(name string) (capture.Operand, error) {
	if name == "polls" {
		return capture.Operand{}, &capture.Unknown{Message: r.Fn.Name(r.Scope) + " is not an async fn, so it has no $polls"}
	}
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
