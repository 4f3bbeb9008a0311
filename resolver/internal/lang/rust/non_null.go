package rust

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// nonNull recognizes NonNull<T> of a sized type.
func nonNull(x lang.Operand) lang.View {
	if !x.Is("core::ptr::non_null::NonNull<") {
		return nil
	}
	raw, ok := thinPointer(x)
	if !ok {
		return nil
	}
	return lang.Pointer{Raw: raw}
}

// thinPointer returns the pointer inside x. It is false if x holds a length or a vtable beside the pointer.
func thinPointer(x lang.Operand) (lang.Operand, bool) {
	raw, ok := x.Find("pointer", types.Pointer)
	return raw, ok && raw.Type.Size == x.Type.Size
}
