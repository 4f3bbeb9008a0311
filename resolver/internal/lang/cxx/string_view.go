package cxx

import "probescript/resolver/internal/lang"

// stringView recognizes std::string_view.
func stringView(x lang.Operand) lang.View {
	switch {
	case x.Is("std::basic_string_view<char,"):
		return lang.Text(x, "_M_str", "_M_len", lang.Byte)
	case x.Is("std::__1::basic_string_view<char,"):
		if view := lang.Text(x, "__data", "__size", lang.Byte); view != nil { // libc++ 14
			return view
		}
		return lang.Text(x, "__data_", "__size_", lang.Byte)
	}
	return nil
}
