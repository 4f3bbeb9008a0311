// Package golang describes the types that Go's runtime implements.
//
// Each file describes one type, against the interface of package lang. Strings and slices may have any name, so they are
// matched by the reflect.Kind that Go's linker records in the debug information.
package golang

import "probescript/resolver/internal/lang"

// Types lists the recognizers. Add a line here for a new type.
var Types = []lang.Recognizer{
	channel,
	goInterface,
	goMap,
	goString,
	slice,
}
