package cxx

import "probescript/resolver/internal/lang"

// stringView recognizes std::string_view, and its relatives for wide characters.
func stringView(x lang.Operand) lang.View {
	switch {
	case x.Is("std::basic_string_view<") && unitOf(x.Type) != nil:
		return text(x, "_M_str", "_M_len")
	case x.Is("std::__1::basic_string_view<") && unitOf(x.Type) != nil:
		if view := text(x, "__data", "__size"); view != nil { // libc++ 14
			return view
		}
		return text(x, "__data_", "__size_")
	}
	return nil
}
