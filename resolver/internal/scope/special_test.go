package scope

import (
	godwarf "debug/dwarf"
	"testing"
)

func TestUntypedArguments(t *testing.T) {
	variadic := func(first string) part { return all(param("a", first, ""), child(godwarf.TagUnspecifiedParameters)) }
	runCases(t, []testCase{
		{name: "register", expr: "$arg2", want: "%si"},
		{name: "stack", expr: "$arg7", want: "[%sp+8]"},
		{name: "clone", symbol: "f.isra.0", expr: "$arg1", want: "absent: may have moved the arguments"},
		{name: "after a word", by: gccO2, fn: variadic("long"), expr: "$arg2", want: "%si"},
		{name: "after a double", by: gccO2, fn: variadic("double"), expr: "$arg2", want: "absent: not words"},
		{name: "not variadic", by: gccO2, fn: param("a", "long", ""), expr: "$arg2", want: "error: has 1 parameters"},
		{name: "Go", by: goRelease(21), withoutDIE: true, expr: "$arg2", want: "%bx"},
		{name: "Go 1.16", by: goRelease(16), withoutDIE: true, expr: "$arg2", want: "[%sp+16]"},
		{name: "unknown Go", by: goRelease(99), withoutDIE: true, expr: "$arg2", want: "absent: this release of Go"},
	})
}
