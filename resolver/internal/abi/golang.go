package abi

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// GoCall is where a Go function's arguments are at its entry, and its results as it returns.
type GoCall struct {
	In, Out []loc.Location
	// Size is the bytes that the caller reserves for them on the stack, including the slots for spilling registers.
	Size int64
}

// Go lays out a call by the algorithm of cmd/compile/abi-internal.md. With stackOnly it uses no registers, which is the
// convention of assembly functions, of 32-bit CPUs and of Go 1.16.
func Go(c *arch.CPU, args, results []*types.Type, stackOnly bool) GoCall {
	word := int64(c.WordSize)
	a := assigner{cpu: c, stack: word}
	if !stackOnly {
		a.abi = c.Go
	}
	call := GoCall{In: a.all(args), Out: a.all(results)}
	end := alignUp(a.stack, word)
	for i, t := range args {
		if _, onStack := call.In[i].Address(); !onStack {
			end = alignUp(end, a.alignment(t, newWalk())) + t.Size
		}
	}
	call.Size = alignUp(end, word) - word
	return call
}

type assigner struct {
	cpu          *arch.CPU
	abi          arch.GoABI
	ints, floats int
	stack        int64
}

func (a *assigner) all(list []*types.Type) []loc.Location {
	a.ints, a.floats = 0, 0
	a.stack = alignUp(a.stack, int64(a.cpu.WordSize))
	var all []loc.Location
	for _, t := range list {
		before := *a
		var value pieceList
		if t.Size <= 0 || !a.registers(t, 0, &value, newWalk()) {
			*a = before
			a.stack = alignUp(a.stack, a.alignment(t, newWalk()))
			value.Location = loc.Memory(plan.Plus(plan.Reg(a.cpu.SP), a.stack))
			a.stack += max(0, t.Size)
		}
		all = append(all, value.Location)
	}
	return all
}

func alignUp(n, to int64) int64 { return (n + to - 1) / to * to }

func (a *assigner) registers(t *types.Type, bit int64, value *pieceList, w walk) bool {
	switch {
	case w.isExhausted():
		return false
	case t.Kind == types.Struct:
		for _, m := range t.Layout().Members {
			if !a.registers(m.Type, bit+m.Bit, value, w.inner()) {
				return false
			}
		}
	case t.Kind == types.Array:
		return t.Count == 0 || t.Count == 1 && a.registers(t.Elem(), bit, value, w.inner())
	case t.Kind == types.Complex:
		half := types.Floating(int(t.Size / 2))
		return a.registers(half, bit, value, w.inner()) && a.registers(half, bit+4*t.Size, value, w.inner())
	case t.Kind == types.Float && a.floats < a.abi.Floats:
		value.put(bit, 8*t.Size, loc.Register(a.cpu, a.abi.FirstFloat+arch.Reg(a.floats)))
		a.floats++
	case t.Kind != types.Float && a.ints < len(a.abi.Ints):
		value.put(bit, 8*t.Size, loc.Register(a.cpu, a.abi.Ints[a.ints]))
		a.ints++
	default:
		return false
	}
	return true
}

func (a *assigner) alignment(t *types.Type, w walk) int64 {
	align := int64(1)
	switch {
	case w.isExhausted():
	case t.Kind == types.Struct:
		for _, m := range t.Layout().Members {
			align = max(align, a.alignment(m.Type, w.inner()))
		}
	case t.Kind == types.Array:
		align = a.alignment(t.Elem(), w.inner())
	case t.Kind == types.Complex:
		align = t.Size / 2
	default:
		align = t.Size
	}
	return min(max(1, align), int64(a.cpu.WordSize))
}

// GoAlignment returns the alignment of a type, in bytes.
func GoAlignment(c *arch.CPU, t *types.Type) int64 {
	a := assigner{cpu: c}
	return a.alignment(t, newWalk())
}

// GoRegisters locates an argument that DWARF has wholly in registers, at the entry. It believes only their order, since
// Go 1.18 and 1.21 misplace the padding between them.
func GoRegisters(c *arch.CPU, t *types.Type, said loc.Location) (loc.Location, bool) {
	var regs []arch.Reg
	for _, p := range said.Pieces {
		if r, ok := p.Value.(plan.Reg); ok {
			regs = append(regs, arch.Reg(r))
		}
	}
	parts := GoParts(t)
	var a pieceList
	for i, r := range regs {
		if len(regs) != len(parts) || (parts[i].Type.Kind == types.Float) == c.KernelShows(r) || slices.Contains(regs[:i], r) {
			return loc.Location{}, false
		}
		a.put(parts[i].Bit, 8*parts[i].Type.Size, loc.Register(c, r))
	}
	return a.Location, regs != nil
}

// GoParts returns the scalars into which Go's compiler splits a value of up to 128 bytes, as members of it.
func GoParts(t *types.Type) []types.Member {
	all, _ := leaves(t, 0, newWalk())
	parts := make([]types.Member, len(all))
	for i, l := range all {
		parts[i] = types.Member{Type: l.t, Bit: l.bit}
	}
	return parts
}

// GoPieces moves the pieces that Go's DWARF gives for a value to their offsets in it. Go leaves out both padding and
// the parts that the compiler dropped, and marks neither. So if a part is missing, no piece can be matched to a part,
// and the value is absent.
func GoPieces(t *types.Type, l loc.Location) loc.Location {
	parts := GoParts(t)
	total := int64(0)
	for _, p := range l.Pieces {
		total += min(p.Bits, 8*t.Size)
	}
	if total == 8*t.Size {
		return l
	}
	if !slices.EqualFunc(parts, l.Pieces, func(m types.Member, p loc.Piece) bool { return p.Bits == 8*m.Type.Size }) {
		return loc.Nowhere(ErrPartial)
	}
	var a pieceList
	for i, m := range parts {
		a.put(m.Bit, 8*m.Type.Size, loc.Location{Pieces: l.Pieces[i : i+1]})
	}
	return a.Location
}

// ErrPartial is why a Go value is absent when only some of its parts are described.
var ErrPartial = loc.OptimizedOut("the compiler kept only a part of it, and does not say which")
