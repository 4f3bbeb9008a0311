package cxx

import "probescript/resolver/internal/lang"

// vector recognizes std::vector. std::vector<bool> packs its elements into bits, and is left out.
func vector(x lang.Operand) lang.View {
	switch {
	case x.Is("std::vector<bool,", "std::__1::vector<bool,"):
		return nil
	case x.Is("std::vector<"):
		return lang.Between(x, "_M_start", "_M_finish")
	case x.Is("std::__1::vector<"):
		return lang.Between(x, "__begin_", "__end_")
	}
	return nil
}
