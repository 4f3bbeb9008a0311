package abi

import (
	"cmp"
	"regexp"
	"slices"

	"probescript/resolver/internal/types"
)

// representation is how rustc treats a type (its BackendRepr). If it may be treated as scalars, parts lists them.
type representation struct {
	kind  reprKind
	parts []leaf
}

type reprKind uint8

const (
	scalars reprKind = iota // none, one or a pair
	either                  // scalars or memory, by something that DWARF does not say
	unsure                  // memory, or scalars that are not known
	memory
)

// rustOwn matches the types that are known not to be repr(C).
var rustOwn = regexp.MustCompile(`^([(&*]|(core|alloc|std)::)`)

func (r Rust) represent(t *types.Type, bit int64, w walk) representation {
	switch layout := t.Layout(); {
	case t.Size == 0:
		return representation{}
	case w.isExhausted() || t.Union:
		return representation{kind: unsure}
	case t.Kind == types.Array:
		return representation{kind: memory}
	case t.Kind != types.Struct:
		return representation{scalars, []leaf{{bit, 8 * t.Size, t}}}
	case len(layout.Variants) > 0:
		return r.enum(layout, bit, w).unlessRepacked(t, bit)
	}
	is := r.fields(t, bit, w).unlessRepacked(t, bit)
	if len(is.parts) == 1 && !rustOwn.MatchString(t.Tag) { // repr(C) makes it memory
		is.kind = either
	}
	return is
}

// fields joins the representations of the fields of a struct or a variant.
func (r Rust) fields(t *types.Type, bit int64, w walk) representation {
	var all representation
	for _, m := range t.Layout().Members {
		inner := r.represent(m.Type, bit+m.Bit, w.inner())
		all.kind, all.parts = max(all.kind, inner.kind), append(all.parts, inner.parts...)
	}
	if len(all.parts) > 2 {
		all.kind = memory
	}
	if all.kind >= unsure {
		all.parts = nil
	}
	slices.SortFunc(all.parts, func(a, b leaf) int { return cmp.Compare(a.bit, b.bit) })
	return all
}

// unlessRepacked turns a representation as scalars into one in memory, unless t lays the scalars out as they would lie
// by themselves. Packing and extra alignment change that layout.
func (is representation) unlessRepacked(t *types.Type, bit int64) representation {
	end, align := int64(0), int64(1)
	for _, l := range is.parts {
		size := l.bits / 8
		own := max(1, size)
		if size == 16 && t.Layout().Align == 8 { // as before rustc 1.77
			own = 8
		}
		if end = alignUp(end, own); l.bit != bit+8*end {
			return representation{kind: memory}
		}
		end, align = end+size, max(align, own)
	}
	if is.kind < unsure && (alignUp(end, align) != t.Size || t.Layout().Align > 0 && t.Layout().Align != align) {
		return representation{kind: memory}
	}
	return is
}

func (r Rust) enum(layout *types.Layout, bit int64, w walk) representation {
	var payloads [][]leaf
	kind, niche := scalars, layout.Tag == nil
	for _, v := range layout.Variants {
		inner := r.fields(v.Type, bit+v.Bit, w.inner())
		if kind, niche = max(kind, inner.kind), niche || v.Default; len(inner.parts) > 0 {
			payloads = append(payloads, inner.parts)
		}
	}
	switch {
	case kind >= unsure:
		return representation{kind: kind}
	case niche && len(payloads) != 1:
		return representation{kind: memory}
	case niche:
		for i, l := range payloads[0] {
			if layout.Tag != nil && l.bit == bit+layout.Tag.Bit && isFlag(l.t) {
				payloads[0][i].t = layout.Tag.Type
			}
		}
		return representation{kind, payloads[0]}
	}
	tag := leaf{bit + layout.Tag.Bit, 8 * layout.Tag.Type.Size, layout.Tag.Type}
	if v := layout.Variants; len(v) == 2 && v[0].Value == 0 && v[1].Value == 1 && tag.bits == 8 {
		tag.t = &types.Type{Kind: types.Bool, Size: 1}
	}
	if payloads == nil {
		return representation{kind, []leaf{tag}}
	}
	common := payloads[0][0]
	for _, p := range payloads {
		if len(p) > 1 || p[0].bit != common.bit || p[0].bits != common.bits || (p[0].t.Kind == types.Float) != (common.t.Kind == types.Float) {
			return representation{kind: memory}
		}
		if p[0].t.Signed != common.t.Signed && r.release == earlyRust {
			return representation{kind: memory}
		}
		if (p[0].t.Signed != common.t.Signed || p[0].t.Kind != common.t.Kind) && r.release < recentRust {
			kind = either
		}
		if !isFlag(p[0].t) {
			common = p[0]
		}
	}
	return representation{kind, []leaf{tag, common}}
}
