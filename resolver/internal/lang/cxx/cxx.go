// Package cxx describes the types of the C++ standard library, in GNU's libstdc++ and in version 1 of the ABI of LLVM's
// libc++, whose names begin with std::__1.
//
// Each file describes one type or family in both libraries, against the interface of package lang. layout.go and
// node.go hold what the containers share.
package cxx

import "probescript/resolver/internal/lang"

// Types lists the recognizers. Add a line here for a new type.
var Types = []lang.Recognizer{
	adaptor,
	array,
	atomic,
	basicString,
	debugContainer,
	deque,
	forwardList,
	hashTable,
	list,
	optional,
	smartPointer,
	span,
	stringView,
	tree,
	tuple,
	variant,
	vector,
}
