package abi

import (
	"slices"

	"probescript/internal/arch"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// freeRegisters holds the registers that are yet to be assigned, by class.
type freeRegisters [integer + 1][]arch.Reg

func newFreeRegisters(ints []arch.Reg, floats int) freeRegisters {
	regs := freeRegisters{integer: ints}
	for i := range arch.Reg(floats) {
		regs[sse] = append(regs[sse], arch.AMD64.Go.FirstFloat+i)
	}
	return regs
}

// take assigns registers to both halves of a value, or to neither.
func (f *freeRegisters) take(halves [2]class) (loc.Location, bool) {
	left := *f
	var a pieceList
	for i, c := range halves {
		switch {
		case c == padding:
		case c == sseUp:
			a.Pieces = append(a.Pieces, loc.Nowhere(loc.Unsupported("it is in the upper part of a vector register")).Pieces...)
		case c == x87, len(left[c]) == 0:
			return loc.Location{}, false
		default:
			a.put(64*int64(i), 64, loc.Register(arch.AMD64, left[c][0]))
			left[c] = left[c][1:]
		}
	}
	*f = left
	return a.Location, true
}

func (f *freeRegisters) all() []arch.Reg { return slices.Concat(f[integer], f[sse]) }

func byReference(t *types.Type) bool { return t.Passing() == types.ByReference }

// Call is one candidate for how a C or C++ function on x86-64 takes its arguments and returns its result.
type Call struct {
	// Args locates the arguments that are in registers, or behind one. Any other has no pieces, and the list ends before
	// the first whose class is not known.
	Args []loc.Location

	result passingMode
	left   freeRegisters
}

// maxCalls limits the candidates of a function, which multiply with each type that has several passing modes.
const maxCalls = 256

// Calls returns the candidates for a function of these types. The first is the psABI's, as far as DWARF describes the
// types. There are none if the class of the result is not known.
func (by Compiler) Calls(result *types.Type, args []*types.Type) []Call {
	pointer, results := [2]class{integer}, []passingMode{{}}
	if result.Kind != types.Void {
		results = by.modes(result)
	}
	var calls []Call
	for _, w := range results {
		c := Call{result: w, left: newFreeRegisters(arch.AMD64.Args, 8)}
		if w.memory {
			c.result = passedInMemory
			c.left.take(pointer)
		}
		calls = append(calls, c)
	}
	for _, t := range args {
		all := by.modes(t)
		// Before release 18, clang splits a 128-bit integer between the last register and the stack.
		isSplit := func(c Call) bool { return t.Kind == types.Int && t.Size > 8 && len(c.left[integer]) == 1 }
		if len(all) == 0 || len(all)*len(calls) > maxCalls || slices.ContainsFunc(calls, isSplit) {
			break
		}
		var longer []Call
		for _, before := range calls {
			for _, w := range all {
				c, l := before, loc.Location{}
				if !w.memory {
					l, _ = c.left.take(w.halves)
				} else if w.byPointer && len(c.left[integer]) > 0 {
					l, _ = c.left.take(pointer)
					l = loc.Memory(l.Pieces[0].Value)
				}
				c.Args = append(slices.Clip(c.Args), l)
				longer = append(longer, c)
			}
		}
		calls = longer
	}
	return calls
}

// Idle returns the argument registers that none of Args takes.
func (c Call) Idle() []arch.Reg { return c.left.all() }

// IdleResults returns the registers that this candidate leaves unused, though another might return a result of type t
// in them.
func (c Call) IdleResults(t *types.Type) []arch.Reg {
	words := 1
	if t.Size > 8 {
		words = 2
	}
	regs, halves := newFreeRegisters(arch.AMD64.Results[:words], words), c.result.halves
	if c.result.memory {
		halves[0] = integer
	}
	regs.take(halves)
	return regs.all()
}

// ReturnsInMemory reports whether the first argument register points to where the result is to be written.
func (c Call) ReturnsInMemory() bool { return c.result.memory }

// ReturnsLike reports whether two calls agree on the result.
func (c Call) ReturnsLike(other Call) bool { return c.result == other.result }

// Result locates the result, of type t, as the function returns.
func (c Call) Result(t *types.Type, atEntry AtEntry) loc.Location {
	switch {
	case c.result.memory:
		return inMemory(arch.AMD64, atEntry)
	case t.Extended:
		return loc.Register(arch.AMD64, arch.ST0Double)
	}
	regs := newFreeRegisters(arch.AMD64.Results, 2)
	if l, ok := regs.take(c.result.halves); ok {
		return l
	}
	return loc.Nowhere(loc.Unsupported("it is on the x87's stack"))
}

func resultAMD64(t *types.Type, atEntry AtEntry) loc.Location {
	if calls := GCC.Calls(t, nil); calls != nil {
		return calls[0].Result(t, atEntry)
	}
	return unknown(t)
}

// RegisterArguments returns the Args of a function that follows the psABI, and whose types are as they are described.
func RegisterArguments(result *types.Type, args []*types.Type) []loc.Location {
	if calls := GCC.Calls(result, args); calls != nil {
		return calls[0].Args
	}
	return nil
}
