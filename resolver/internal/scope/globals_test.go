package scope

import (
	godwarf "debug/dwarf"
	"fmt"
	"testing"
)

func TestUntypedSymbols(t *testing.T) {
	withType := func(f *Frame) string {
		x, err := f.Variable("x")
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(x.Type, " ", describe(f, x))
	}
	runCases(t, []testCase{
		{name: "2 bytes", data: object("x", 2), ask: withType, want: "u16 [x]"},
		{name: "3 bytes", data: object("x", 3), ask: withType, want: "u64 [x]"},
	})
}

func TestNearestGlobal(t *testing.T) {
	data, external := object("one", 8)+object("two", 8), flag(godwarf.AttrExternal)
	// These have no type, so that either unit can hold them.
	global := func(name, where string, more ...part) part {
		return child(godwarf.TagVariable, named(name), located(where), all(more...))
	}
	inner := child(godwarf.TagNamespace, named("ns"), global("x", "addr two"))
	cases := []testCase{
		{name: "own namespace", by: gccO2.in(langCXX), namespace: "ns", unit: all(global("x", "addr one"), inner), want: "[two]"},
		{name: "another namespace", by: gccO2.in(langCXX), unit: all(inner, global("x", "addr one")), want: "[one]"},
		{name: "own Go package", by: goRelease(22), unit: all(global("other.x", "addr one"), global("main.x", "addr two")), want: "[two]"},
		{name: "own static", by: gccO2, unit: global("x", "addr one"), otherUnit: global("x", "addr two", external), want: "[one]"},
		{name: "external", by: gccO2, otherUnit: all(global("x", "addr one"), global("x", "addr two", external)), want: "[two]"},
		{name: "with a location", by: gccO2, unit: global("x", "", external), otherUnit: global("x", "addr two", external), want: "[two]"},
		{name: "two statics elsewhere", by: gccO2, otherUnit: all(global("x", "addr one"), global("x", "addr two")), want: "error: several elsewhere"},
	}
	for i := range cases {
		cases[i].data, cases[i].expr = data, "x:u64"
	}
	runCases(t, cases)
}

func TestCopyRelocations(t *testing.T) {
	const code = "mov x@GOTPCREL(%rip), %rax; ret"
	x := variable("x", "long", "addr x", flag(godwarf.AttrExternal))
	runCases(t, []testCase{
		{name: "library", by: gccO2, isShared: true, code: code, data: object("x", 8), unit: x, want: "[[.got]]"},
		{name: "program", by: gccO2, code: code, data: object("x", 8), unit: x, want: "[x]"},
	})
}
