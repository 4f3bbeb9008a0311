// Package abi says where calling conventions put results and arguments. DWARF says nothing of results, and what it says
// of arguments is not always complete or right.
//
// Everything here is a function of types alone. Where the types allow several answers, all of them are returned, and
// package scope chooses by the evidence in the file.
//
//	abi.go                   Result for any CPU, and flattening a type into its scalars
//	amd64.go, classify.go    the System V psABI for x86-64, as gcc and clang each read it
//	win64.go                 functions with the attribute ms_abi
//	aapcs64.go, aapcs32.go   arm64 and 32-bit ARM
//	kernel.go                kernel functions that only BTF describes
//	golang.go                Go's register and stack conventions
//	rust.go, rust_layout.go  the known releases of rustc
//	compiler.go              which reading of a psABI a compiler follows
package abi

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// AtEntry returns an expression for the value that its argument had when the function was entered.
type AtEntry func(plan.Expr) plan.Expr

// leaf is a scalar inside a value.
type leaf struct {
	bit, bits int64
	t         *types.Type
}

// walk bounds a descent into a type, both in depth and in the number of parts visited. Empty structs and unions let a
// small type have billions of parts.
type walk struct {
	depth int
	left  *int
}

const maxParts = 1 << 16

func newWalk() walk { return walk{left: new(maxParts)} }

func (w walk) inner() walk {
	*w.left--
	return walk{w.depth + 1, w.left}
}

func (w walk) isExhausted() bool { return w.depth > types.MaxNesting || *w.left < 0 }

// leaves flattens a small value. It is false for one that holds anything but plain scalars.
func leaves(t *types.Type, bit int64, w walk) ([]leaf, bool) {
	const largest = 128
	if w.isExhausted() || t.Size > largest || t.Vector || t.Layout().Incomplete {
		return nil, false
	}
	var all []leaf
	switch t.Kind {
	case types.Complex:
		half := t.Elem()
		return []leaf{{bit, 4 * t.Size, half}, {bit + 4*t.Size, 4 * t.Size, half}}, true
	case types.Array:
		for i := range min(t.Count, largest) {
			inner, ok := leaves(t.Elem(), bit+8*i*t.Elem().Size, w.inner())
			if all = append(all, inner...); !ok || t.Elem().Size < 0 {
				return nil, false
			}
		}
	case types.Struct:
		for _, m := range t.Layout().Members {
			inner, ok := []leaf{{bit + m.Bit, m.Bits, m.Type}}, m.Bit != types.Unknown && m.Via == nil
			if m.Bits == 0 && ok {
				inner, ok = leaves(m.Type, bit+m.Bit, w.inner())
			}
			if all = append(all, inner...); !ok || len(all) > 8*largest {
				return nil, false
			}
		}
	default:
		return []leaf{{bit, 8 * t.Size, t}}, t.Size > 0
	}
	return all, true
}

// pieceList builds a location from parts that are given in order, with gaps for padding.
type pieceList struct {
	loc.Location
	bits int64
}

func (a *pieceList) put(bit, bits int64, from loc.Location) {
	if bit > a.bits {
		a.Pieces = append(a.Pieces, loc.Piece{Bits: bit - a.bits, Value: plan.Const(0)})
	}
	a.Pieces, a.bits = append(a.Pieces, from.Part(0, bits).Pieces...), bit+bits
}

// words locates a value that is returned in the integer result registers.
func words(c *arch.CPU) loc.Location {
	var a pieceList
	for i, r := range c.Results {
		a.put(int64(8*i*c.WordSize), int64(8*c.WordSize), loc.Register(c, r))
	}
	return a.Location
}

func unknown(t *types.Type) loc.Location {
	return loc.Nowhere(loc.Unsupported("where a %v is returned is not known", t))
}

// inMemory locates a result that the function writes through a pointer from its caller.
func inMemory(c *arch.CPU, atEntry AtEntry) loc.Location {
	switch c {
	case arch.I386:
		return loc.Memory(plan.Reg(c.Results[0]))
	case arch.ARM64:
		return loc.Memory(atEntry(plan.Reg(8)))
	}
	return loc.Memory(atEntry(plan.Reg(c.Args[0])))
}

// Result locates, as a C or C++ function returns, a result of type t.
func Result(c *arch.CPU, t *types.Type, atEntry AtEntry) loc.Location {
	aggregate := t.Kind == types.Struct
	switch {
	case t.Kind == types.Int, t.Kind == types.Bool, t.Kind == types.Pointer, t.Kind == types.Reference:
		return words(c)
	case c == arch.I386 && aggregate, byReference(t):
		return inMemory(c, atEntry)
	case c == arch.I386 && t.Kind == types.Float && t.Size == 4:
		return loc.Register(c, arch.ST0Float)
	case c == arch.I386 && t.Kind == types.Float && t.Size == 8, t.Extended:
		return loc.Register(c, arch.ST0Double)
	case t.Size < 0 || c == arch.I386 || t.Vector || t.Passing() == types.Undecided && t.Size <= 16:
		return unknown(t)
	case c == arch.ARM64:
		return resultARM64(t, atEntry)
	}
	return resultAMD64(t, atEntry)
}
