// Package rust describes the types of Rust's standard library.
//
// Each file describes one type or family, against the interface of package lang. Option, Result and other enums need no
// description, since DWARF gives their variants and package capture reads those.
package rust

import "probescript/resolver/internal/lang"

// Types lists the recognizers. Add a line here for a new type.
var Types = []lang.Recognizer{
	binaryHeap,
	boxedSlice,
	btreeMap,
	btreeSet,
	countedSlice,
	hashMap,
	hashSet,
	linkedList,
	nonNull,
	ownedString,
	rc,
	slice,
	traitObject,
	vec,
	vecDeque,
	wrapper,
}
