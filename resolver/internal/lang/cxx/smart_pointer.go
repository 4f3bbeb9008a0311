package cxx

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// smartPointer recognizes std::unique_ptr, std::shared_ptr and std::weak_ptr.
func smartPointer(x lang.Operand) lang.View {
	switch {
	case x.Is("std::shared_ptr<", "std::weak_ptr<"):
		return lang.PointerIn(x, "_M_ptr")
	case x.Is("std::unique_ptr<"):
		return lang.PointerIn(x, "_M_head_impl")
	case x.Is("std::__1::unique_ptr<", "std::__1::shared_ptr<", "std::__1::weak_ptr<"):
		// In libc++ 14, a unique_ptr holds a pair of the pointer and the deleter, which may be a pointer too.
		pair, ok := x.Find("__ptr_", types.Struct)
		if ok && pair.Is("std::__1::__compressed_pair<") && len(pair.Type.Layout().Members) > 0 {
			return lang.PointerIn(pair.Field(pair.Type.Layout().Members[0]), "__value_")
		}
		return lang.PointerIn(x, "__ptr_")
	}
	return nil
}
