package capture

import (
	"cmp"
	"errors"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Shape captures x, and returns how to decode it.
func (b *Builder) Shape(x Operand) plan.Shape {
	return b.unlessStale(x, context{raw: x.Raw})
}

// Missing returns the shape of a value that is absent for a reason.
func Missing(why error) plan.Missing {
	var absent loc.Absent
	if !errors.As(why, &absent) {
		absent = loc.OptimizedOut("%v", why)
	}
	return plan.Missing(absent)
}

func (b *Builder) shape(x Operand, c context) plan.Shape {
	if b.shapes++; b.shapes > maxShapes {
		return Missing(errFull)
	}
	if c.depth++; c.depth > types.MaxNesting {
		return plan.Missing{Code: value.CodeTruncated, Sentence: "it lies too deep"}
	}
	shape, err := b.byKind(x, c)
	if err != nil {
		return Missing(err)
	}
	return b.ifPresent(x, shape, c)
}

func (b *Builder) byKind(x Operand, c context) (plan.Shape, error) {
	t := x.Type
	if why := x.Loc.Gone(); why != nil && !isZeroSized(t) {
		return nil, why
	}
	if x.Tuple != nil {
		return b.tuple(x.Tuple, c), nil
	}
	if x.Slice != nil {
		return b.list(*x.Slice, c)
	}
	if view := viewOf(x); view != nil && (!c.raw || x.View != nil) {
		return b.view(x, view, c)
	}
	switch t.Kind {
	case types.Int, types.Bool, types.Float:
		return b.scalar(x, c)
	case types.Pointer:
		if isCString(t) && !c.raw {
			s, _ := elements(x)
			return b.list(s, c)
		}
		return b.scalar(x, c)
	case types.Reference:
		if c.tree.isLink(t) {
			return b.link(x, c)
		}
		c.followed++
		if c.followed > maxFollowed && isRecursive(t.Elem()) && !isTree(t.Elem()) {
			return nil, errTooDeep
		}
		if c.followed > maxFollowed && (c.unrolled || !isTree(t.Elem())) || isOpaqueReferent(t.Elem()) {
			return b.scalar(x, c)
		}
		return b.shape(x.Pointee(), c), nil
	case types.Complex:
		half := t.Elem()
		x.Type = types.StructOf(t.String(), t.Size, types.Member{Name: "real", Type: half}, types.Member{Name: "imag", Type: half, Bit: 4 * t.Size})
		return b.aggregate(x, c)
	case types.Array:
		s, _ := elements(x)
		return b.list(s, c)
	case types.Struct:
		if needsWalk(x, c) {
			return b.treeOrTop(x, c)
		}
		return b.object(x, c)
	}
	return nil, loc.Unsupported("%v has no value that can be shown", t)
}

// isZeroSized reports whether a type is a struct of no bytes.
//
// Heuristic: zero-sized values. Compilers give no location to a value that takes no room, such as Rust's () or Go's
// struct{}. Nothing of it is lost, so it is shown as an empty struct and not as optimized out.
func isZeroSized(t *types.Type) bool { return t.Kind == types.Struct && t.Size == 0 }

// isCString reports whether a pointer is shown as the string that it points to.
//
// Heuristic: C strings. The debug information does not say whether a char * points to a string. By C's convention a
// pointer to plain char does, and one to signed or unsigned char does not. The result of &c is always shown as an
// address.
func isCString(pointer *types.Type) bool { return pointer.Elem().IsCharacter() && !pointer.Hex }

// isOpaqueReferent reports whether a reference to this type is shown as an address, because there is no value to show.
//
// Heuristic: limited debug information. clang only declares a class that it expects another unit or library to define.
// A reference to such a class, or to a function, is still useful as an address. A library type whose layout is known
// without a definition, such as libstdc++'s string, is read as usual.
func isOpaqueReferent(t *types.Type) bool {
	return t.Kind == types.Opaque || t.Layout().Incomplete && !hasIndirectView(t)
}

// word captures the low bits of a location.
func (b *Builder) word(l loc.Location, bits int64, signed bool, c context) (plan.CaptureRef, error) {
	if source, ok := c.block.find(l, bits); ok && bits <= 64 {
		return source, nil
	}
	word, err := l.Word(int(min(bits, 65)), signed)
	if err != nil {
		return plan.CaptureRef{}, err
	}
	return b.Add(plan.Capture{From: c.guard(word)})
}

func (b *Builder) scalar(x Operand, c context) (plan.Shape, error) {
	t := x.Type
	s := plan.Scalar{Kind: value.KindUint, Size: int(t.Size), Names: t.Enumerators}
	switch {
	case t.Kind == types.Bool:
		s.Kind = value.KindBool
	case t.Kind == types.Float:
		s.Kind = value.KindFloat
	case t.Kind != types.Int || t.Hex:
		s.Kind = value.KindPointer
	case t.Signed:
		s.Kind = value.KindInt
	}
	bits := x.Bits
	if bits == 0 {
		bits = 8 * t.Size
	}
	if t.Extended || bits == 128 && (t.Kind == types.Int || t.Kind == types.Float) {
		return b.wide(x, s.Kind, c)
	}
	if t.Kind == types.Float && t.Size != 2 && t.Size != 4 && t.Size != 8 {
		return nil, loc.Unsupported("%v is a float of %d bytes", t, t.Size)
	}
	var err error
	s.CaptureRef, err = b.word(x.Loc, bits, s.Kind == value.KindInt, c)
	return s, err
}

// wide captures a number of more than 64 bits as two words.
//
// Heuristic: x87 results. Compilers return a long double on the x87's stack, which a plan can read only after it is
// rounded to a double. A value in that register is captured as that one word.
func (b *Builder) wide(x Operand, kind value.Kind, c context) (plan.Shape, error) {
	highBits := int64(64)
	if x.Type.Extended {
		highBits = 16
	}
	low, lowErr := b.word(x.Loc.Part(0, 64), 64, false, c)
	if word, _ := x.Loc.Part(0, 64).Word(64, false); word == plan.Expr(plan.Reg(arch.ST0Double)) {
		return plan.Scalar{CaptureRef: low, Kind: value.KindFloat, Size: 8}, lowErr
	}
	high, highErr := b.word(x.Loc.Part(64, highBits), highBits, false, c)
	if low.Hidden != "" {
		return nil, loc.Unsupported("it is in %s", low.Hidden)
	}
	return plan.Wide{Low: low, High: high, Kind: kind, Extended: x.Type.Extended}, cmp.Or(lowErr, highErr)
}
