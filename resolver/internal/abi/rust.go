package abi

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Rust's own convention is not specified. This is the part of it that has held from release to release: one or two
// scalars in registers, anything else of up to a word packed in one, and anything past two words in memory.
// Between one word and two, and for integers of mixed sign, releases before recentRust differ.
const recentRust = 85

var rustVersion = regexp.MustCompile(`rustc version 1\.(\d+)`)

// Rust is the convention of one release of rustc.
type Rust struct{ recent bool }

// RustOf returns the convention of the compiler that a unit names as its producer.
func RustOf(producer string) Rust {
	minor := 0
	if m := rustVersion.FindStringSubmatch(producer); m != nil {
		minor, _ = strconv.Atoi(m[1])
	}
	return Rust{minor >= recentRust}
}

// Indirect reports whether a value is surely passed and returned through a pointer.
func (r Rust) Indirect(c *cpu.CPU, t *types.Type) bool {
	_, kind := r.scalarsOf(t, 0, newWalk())
	word := int64(c.WordSize)
	return word == 8 && kind != scalars && (t.Size > 2*word || t.Size > word && kind == memory && r.recent)
}

// Result locates, as a Rust function returns, a result of type t.
func (r Rust) Result(c *cpu.CPU, t *types.Type, atEntry AtEntry) loc.Location {
	word := int64(c.WordSize)
	parts, kind := r.scalarsOf(t, 0, newWalk())
	switch {
	case t.Kind != types.Struct && t.Kind != types.Array && t.Kind != types.Float:
		return words(c)
	case c.WordSize != 8 || t.Size < 0:
		return unknown(t)
	case kind == scalars && slices.ContainsFunc(parts, func(l leaf) bool { return l.bits > 64 }):
		return unknown(t)
	case kind == scalars:
		slices.SortFunc(parts, func(a, b leaf) int { return cmp.Compare(a.bit, b.bit) })
		var a assembly
		ints, float := c.Results, c.Go.FirstFloat
		for _, l := range parts {
			reg := float
			if l.t.Kind == types.Float {
				float++
			} else {
				reg, ints = ints[0], ints[1:]
			}
			from := loc.Register(c, reg)
			if isFlag(l.t) { // the rest of its byte is undefined
				from = loc.Value(plan.Bits(plan.Reg(reg), 0, 1, false), 8)
			}
			a.put(l.bit, l.bits, from)
		}
		return a.Location
	case r.Indirect(c, t):
		return inMemory(c, atEntry)
	case t.Size <= word && kind == memory:
		return words(c)
	}
	return unknown(t)
}

// isFlag reports whether rustc passes a scalar as one bit.
func isFlag(t *types.Type) bool {
	return t.Kind == types.Bool || t.Size == 1 && len(t.Enumerators) == 2 && t.Enumerators[0] != "" && t.Enumerators[1] != ""
}

// representation is how rustc treats a type.
type representation uint8

const (
	scalars representation = iota // none, one or a pair
	memory
	unsure
)

func (r Rust) scalarsOf(t *types.Type, bit int64, w walk) ([]leaf, representation) {
	switch layout := t.Layout(); {
	case t.Size == 0:
		return nil, scalars
	case w.isOver() || t.Union:
		return nil, unsure
	case t.Kind == types.Array:
		return nil, memory
	case t.Kind != types.Struct:
		return []leaf{{bit, 8 * t.Size, t}}, scalars
	case len(layout.Variants) > 0:
		return r.enumScalars(layout, bit, w)
	}
	var all []leaf
	fields := 0
	for _, m := range t.Layout().Members {
		inner, kind := r.scalarsOf(m.Type, bit+m.Bit, w.inner())
		if kind != scalars {
			return nil, kind
		}
		if all = append(all, inner...); len(inner) > 0 {
			fields++
		}
	}
	if len(all) > 2 || fields > 1 && len(all) != fields {
		return nil, memory
	}
	return all, scalars
}

func (r Rust) enumScalars(layout *types.Layout, bit int64, w walk) ([]leaf, representation) {
	var payloads [][]leaf
	niche := layout.Tag == nil
	for _, v := range layout.Variants {
		inner, kind := r.scalarsOf(v.Type, bit+v.Bit, w.inner())
		if kind != scalars {
			return nil, kind
		}
		if niche = niche || v.Default; len(inner) > 0 {
			payloads = append(payloads, inner)
		}
	}
	switch {
	case niche && len(payloads) == 1:
		for i, l := range payloads[0] {
			if layout.Tag != nil && l.bit == bit+layout.Tag.Bit && isFlag(l.t) {
				payloads[0][i].t = layout.Tag.Type
			}
		}
		return payloads[0], scalars
	case niche:
		return nil, unsure
	}
	all := []leaf{{bit + layout.Tag.Bit, 8 * layout.Tag.Type.Size, layout.Tag.Type}}
	if v := layout.Variants; len(v) == 2 && v[0].Value == 0 && v[1].Value == 1 && layout.Tag.Type.Size == 1 {
		all[0].t = &types.Type{Kind: types.Bool, Size: 1}
	}
	for _, p := range payloads {
		first := payloads[0][0]
		if len(p) > 1 || p[0].bit != first.bit || p[0].bits != first.bits || (p[0].t.Kind == types.Float) != (first.t.Kind == types.Float) {
			return nil, memory
		}
		if (p[0].t.Kind != first.t.Kind || p[0].t.Signed != first.t.Signed) && !r.recent {
			return nil, unsure
		}
		if !isFlag(p[0].t) {
			payloads[0][0].t = p[0].t
		}
	}
	if len(payloads) > 0 {
		all = append(all, payloads[0][0])
	}
	return all, scalars
}
