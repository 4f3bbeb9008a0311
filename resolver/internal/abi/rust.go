package abi

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Rust's own convention is not specified. In the known releases, one or two scalars go in registers, any other value of
// up to a word is packed into one register, and the rest go in memory. From recentRust on, a pair of scalars that is
// larger than two words goes in memory too, and the variants of an enum may share one scalar for integers of mixed
// sign. In earlyRust they never share one.
const earlyRust, recentRust = 70, 85

// Rust is the convention of one release of rustc.
type Rust struct {
	release int
	known   bool
}

// RustOf returns the convention of a compiler.
func RustOf(c producer.Compiler) Rust { return Rust{c.Release, c.Is(producer.Rust)} }

// IsKnown reports whether the convention of this release is known.
func (r Rust) IsKnown() bool { return r.known }

// Indirect reports whether a value is surely passed through a pointer.
func (r Rust) Indirect(c *arch.CPU, t *types.Type) bool {
	kind := r.represent(t, 0, newWalk()).kind
	return c.WordSize == 8 && r.known && (kind == memory && t.Size > 8 || kind >= memory && t.Size > 16)
}

// MayBeIndirect reports whether a value may be passed through a pointer.
func (r Rust) MayBeIndirect(c *arch.CPU, t *types.Type) bool {
	return !r.known || c.WordSize == 8 && t.Size > 8 && (t.Size > 16 || r.represent(t, 0, newWalk()).kind != scalars)
}

// Results returns every candidate for the location of a result of type t, as the function returns. There may be
// several, since DWARF does not say whether the function is extern "C", nor whether a struct is repr(C).
func (r Rust) Results(c *arch.CPU, t *types.Type, atEntry AtEntry) []loc.Location {
	if t.Kind != types.Struct && t.Kind != types.Array && t.Kind != types.Float {
		return []loc.Location{words(c)}
	}
	if c.WordSize != 8 || t.Size < 0 {
		return []loc.Location{unknown(t)}
	}
	var candidates []loc.Location
	switch is := r.represent(t, 0, newWalk()); {
	case t.Size > 16 && (is.kind >= memory || r.release >= recentRust):
		candidates = append(candidates, inMemory(c, atEntry))
	case t.Size > 16 || is.kind == unsure:
		return []loc.Location{unknown(t)}
	case is.kind == scalars:
		candidates = append(candidates, inScalars(c, is.parts))
	case is.kind == either:
		candidates = append(candidates, inScalars(c, is.parts))
		fallthrough
	default:
		if t.Size > 8 {
			candidates = append(candidates, inMemory(c, atEntry))
		} else {
			candidates = append(candidates, words(c))
		}
	}
	if !r.IsKnown() {
		candidates = append(candidates, inMemory(c, atEntry), words(c))
	}
	return append(candidates, Result(c, asUnion(t), atEntry))
}

// inScalars gives each scalar a register of its kind, or two for 128 bits.
func inScalars(c *arch.CPU, parts []leaf) loc.Location {
	var a pieceList
	ints, float := c.Results, c.Go.FirstFloat
	for _, l := range parts {
		switch {
		case l.bits > 64 && l.t.Kind == types.Float:
			return unknown(l.t)
		case l.bits > 64:
			return words(c)
		case l.t.Kind == types.Float:
			a.put(l.bit, l.bits, loc.Register(c, float))
			float++
		case isFlag(l.t): // the rest of its byte is undefined
			a.put(l.bit, l.bits, loc.Value(plan.Bits(plan.Reg(ints[0]), 0, 1, false), 8))
			ints = ints[1:]
		default:
			a.put(l.bit, l.bits, loc.Register(c, ints[0]))
			ints = ints[1:]
		}
	}
	return a.Location
}

// isFlag reports whether rustc passes a scalar as one bit.
func isFlag(t *types.Type) bool {
	return t.Kind == types.Bool || t.Size == 1 && len(t.Enumerators) == 2 && t.Enumerators[0] != "" && t.Enumerators[1] != ""
}

// asUnion returns a type as C's conventions see it: an enum is its tag and all its variants, on top of one another.
func asUnion(t *types.Type) *types.Type {
	if t.Kind == types.Float {
		return t
	}
	return types.StructOf(t.String(), t.Size, overlaid(t, 0, newWalk())...)
}

// overlaid returns the scalars in the first 128 bytes of a value, those of all its variants included.
func overlaid(t *types.Type, bit int64, w walk) []types.Member {
	const largest = 128
	var all []types.Member
	switch layout := t.Layout(); {
	case w.isExhausted() || t.Size <= 0 || bit >= 8*largest:
	case t.Kind == types.Array:
		for i := range min(t.Count, largest) {
			all = append(all, overlaid(t.Elem(), bit+8*i*t.Elem().Size, w.inner())...)
		}
	case t.Kind == types.Struct:
		members := slices.Clone(layout.Members)
		if layout.Tag != nil {
			members = append(members, *layout.Tag)
		}
		for _, v := range layout.Variants {
			members = append(members, v.Member)
		}
		for _, m := range members {
			all = append(all, overlaid(m.Type, bit+m.Bit, w.inner())...)
		}
	default:
		all = append(all, types.Member{Type: t, Bit: bit})
	}
	return all
}

// Agreed locates those scalars of a value that have the same location in all the candidates. The others are absent.
func Agreed(t *types.Type, candidates []loc.Location, why error) loc.Location {
	if len(candidates) == 0 {
		return loc.Nowhere(why)
	}
	l := candidates[0]
	for _, m := range overlaid(t, 0, newWalk()) {
		bits := 8 * m.Type.Size
		differs := func(other loc.Location) bool {
			return sourceOf(other, m.Bit) != sourceOf(candidates[0], m.Bit) || sourceOf(other, m.Bit+bits-8) != sourceOf(candidates[0], m.Bit+bits-8)
		}
		if !slices.ContainsFunc(candidates[1:], differs) {
			continue
		}
		if slices.ContainsFunc(candidates, func(l loc.Location) bool { _, inMemory := l.Address(); return inMemory }) {
			return loc.Nowhere(why)
		}
		l.Pieces = slices.Concat(l.Part(0, m.Bit).Pieces, []loc.Piece{{Bits: bits, Why: why}}, l.Part(m.Bit+bits, 8*t.Size-m.Bit-bits).Pieces)
	}
	return l
}

// source is where a bit comes from: an address, or a register and a bit offset in it.
type source struct {
	from  plan.Expr
	shift int64
}

func sourceOf(l loc.Location, bit int64) source {
	p := l.Part(bit, 1).Pieces[0]
	if flag, ok := p.Value.(plan.Extract); ok {
		return source{flag.X, p.Shift}
	}
	if p.Addr != nil {
		return source{p.Addr, -1}
	}
	return source{p.Value, p.Shift}
}

// Uses reports whether any scalar of a value at l lies in a register.
func Uses(t *types.Type, l loc.Location, r arch.Reg) bool {
	return slices.ContainsFunc(overlaid(t, 0, newWalk()), func(m types.Member) bool {
		return sourceOf(l, m.Bit).from == plan.Expr(plan.Reg(r)) || sourceOf(l, m.Bit+8*m.Type.Size-8).from == plan.Expr(plan.Reg(r))
	})
}
