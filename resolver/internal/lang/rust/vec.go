package rust

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// vec recognizes Vec<T>. Its pointer may be declared as one to bytes, so the element type comes from the type argument.
func vec(x lang.Operand) lang.View {
	if x.Type.Lang != types.Rust || !x.Is("alloc::vec::Vec<") || len(x.Type.Layout().Params) == 0 {
		return nil
	}
	view := lang.List(x, "pointer", "len", x.Type.Layout().Params[0])
	if s, ok := view.(lang.Sequence); ok && x.Lock != nil {
		s.Stale = x.Lock.HasWriter(x.Lock.At)
		return s
	}
	return view
}

// binaryHeap recognizes BinaryHeap<T>. Its elements come in the order of the heap's array, with the greatest first.
func binaryHeap(x lang.Operand) lang.View {
	if !x.Is("alloc::collections::binary_heap::BinaryHeap<") {
		return nil
	}
	return vec(new(reader).field(x, "data"))
}
