package cxx

import (
	"strings"

	"probescript/resolver/internal/lang"
)

// debugContainer recognizes the containers of _GLIBCXX_DEBUG. Each derives from the usual one, which that mode moves to
// the namespace std::__cxx1998, and from a class that keeps track of its iterators.
func debugContainer(x lang.Operand) lang.View {
	if !x.Is("std::__debug::") {
		return nil
	}
	for _, m := range x.Type.Layout().Members {
		if name, moved := strings.CutPrefix(m.Type.Tag, "std::__cxx1998::"); m.Base && moved {
			usual, base := *m.Type, x.Field(m)
			usual.Tag, base.Type = "std::"+name, &usual
			return lang.Recognize([]lang.Recognizer{array, deque, forwardList, hashTable, list, tree, vector}, base)
		}
	}
	return nil
}
