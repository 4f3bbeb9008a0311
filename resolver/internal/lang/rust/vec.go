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
	return lang.List(x, "pointer", "len", x.Type.Layout().Params[0])
}
