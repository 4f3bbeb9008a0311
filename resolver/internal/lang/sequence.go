package lang

import (
	"cmp"

	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Sequence is the view of elements that lie next to each other in memory: an array, a slice, a vector or a string.
type Sequence struct {
	// First is the location of the first element.
	First loc.Location
	Elem  *types.Type
	// Length counts the elements. It is nil if the program does not record a length, as for a C pointer.
	Length plan.Expr
	// Text says that the elements are the bytes of a string, or its units if Elem is a wide character, and UntilNUL that a
	// NUL ends it.
	Text, UntilNUL bool
	// Stale, if it is set, is not 0 while the elements cannot be trusted, as when their memory has been freed.
	Stale plan.Expr
	// Why is set if the length is absent.
	Why error
}

// Byte is the element type of strings.
var Byte = types.Integer(1, false)

// List returns the view of a list that keeps a pointer and a length in the named members, or nil if it lacks either. If
// elem is nil, the elements have the type that the pointer points to.
func List(x Operand, pointer, length string, elem *types.Type) View {
	return counted(x, pointer, length, Sequence{Elem: elem})
}

// Text is [List] for a string.
func Text(x Operand, pointer, length string, elem *types.Type) View {
	return counted(x, pointer, length, Sequence{Elem: elem, Text: true})
}

func counted(x Operand, pointer, length string, s Sequence) View {
	data, hasData := x.Find(pointer, types.Pointer)
	count, hasCount := x.Find(length, types.Int)
	if !hasData || !hasCount {
		return nil
	}
	if s.Elem == nil {
		s.Elem = data.Type.Elem()
	}
	s.First = firstElement(data)
	s.Length, s.Why = count.Word()
	return s
}

// Between returns the view of a list whose named members point to its first element and past its last. It returns nil
// if x lacks either member, or if the size of an element is not known.
func Between(x Operand, begin, end string) View {
	first, hasFirst := x.Find(begin, types.Pointer)
	last, hasLast := x.Find(end, types.Pointer)
	if !hasFirst || !hasLast || first.Type.Elem().Size <= 0 {
		return nil
	}
	s := Sequence{First: firstElement(first), Elem: first.Type.Elem()}
	low, lowWhy := first.Word()
	high, highWhy := last.Word()
	s.Why = cmp.Or(lowWhy, highWhy)
	if s.Why == nil {
		s.Length = plan.Combine(plan.DivU, plan.Combine(plan.Sub, high, low), plan.Const(s.Elem.Size))
	}
	return s
}

// firstElement locates what a container's pointer points to. It makes no check for null, since the pointer of an empty
// container may be null.
func firstElement(data Operand) loc.Location {
	if word, why := data.Word(); why == nil {
		return loc.Memory(word)
	}
	return data.Pointee().Loc
}

// ErrDescriptor is why the elements of an array with a descriptor, such as an allocatable one in Fortran, are absent.
var ErrDescriptor = loc.Unsupported("the array has a descriptor or a stride, and its elements are not looked for")

// Array returns the elements of an operand whose type is an array. An array of char is a string that ends at a NUL. In C
// an array of no elements is a flexible array member, and so has no known length.
func Array(x Operand) Sequence {
	t := x.Type
	s := Sequence{First: x.Loc, Elem: t.Elem(), Text: t.Elem().IsCharacter(), UntilNUL: t.Elem().IsCharacter()}
	switch {
	case t.Descriptor:
		s.First, s.Why = loc.Nowhere(ErrDescriptor), ErrDescriptor
	case t.Count > 0, t.Count == 0 && t.Lang != types.C:
		s.Length = plan.Const(t.Count)
	case x.Length != nil && x.Length.Loc.Gone() == nil:
		s.Length, s.Why = x.Length.Word()
	}
	return s
}

// At returns element i, without a check of the bounds.
func (s Sequence) At(i plan.Expr) Operand {
	size := s.Elem.Size
	if size < 0 {
		return Computed(s.Elem, nil, loc.Unsupported("the size of %v is not known", s.Elem))
	}
	if n, ok := i.(plan.Const); ok && int64(n) >= 0 && n < 1<<32 {
		return Operand{Type: s.Elem, Loc: s.First.Part(8*size*int64(n), 8*size)}
	}
	base, ok := s.First.Address()
	if !ok {
		return Computed(s.Elem, nil, cmp.Or[error](s.First.Gone(), loc.Unsupported("the array is not in memory here, so its index must be a number")))
	}
	return InMemory(s.Elem, plan.Combine(plan.Add, base, plan.Combine(plan.Mul, i, plan.Const(size))))
}
