package scope

import (
	godwarf "debug/dwarf"
	"testing"
)

func TestImplicitThis(t *testing.T) {
	runCases(t, []testCase{
		{name: "method", by: gccO2.in(langCXX), fn: param("this", "pairPointer", "reg di", flag(godwarf.AttrArtificial)), expr: "b", want: "[%di+8]"},
		{name: "C", by: gccO2, fn: param("this", "pairPointer", "reg di"), expr: "b", want: `error: no variable "b"`},
	})
}

func TestRunTimeBounds(t *testing.T) {
	length := func(f *Frame) string {
		x, err := f.Variable("x")
		if err != nil || x.Length == nil {
			return "unknown"
		}
		return describe(f, *x.Length)
	}
	array := func(bounds ...part) part {
		return all(variable("n", "long", "reg cx", label("n")), arrayType("vla", bounds...), variable("x", "vla", "breg sp 0"))
	}
	upper := computed(godwarf.AttrUpperBound, "breg bx 0")
	runCases(t, []testCase{
		{name: "count in a variable", by: clangO2, fn: array(ref(godwarf.AttrCount, "n")), at: "body", line: 2, ask: length, want: "%cx"},
		{name: "upper bound", by: gccO2, fn: array(upper), at: "body", line: 2, ask: length, want: "%bx+1"},
		{name: "both bounds", by: gccO2, fn: array(upper, ref(godwarf.AttrLowerBound, "n")), at: "body", line: 2, ask: length, want: "(%bx-%cx)+1"},
		{name: "Fortran", by: gccO2.in(langFortran), fn: array(upper), at: "body", line: 2, ask: length, want: "((%bx<0) ? 0 : %bx)"},
	})
}

func TestStaticLocals(t *testing.T) {
	runCases(t, []testCase{
		{name: "static", by: gccO2, data: object("one", 8), fn: variable("x", "long", "addr one", declaredAt(2)), want: "[one]"},
		{name: "automatic", by: gccO2, fn: variable("x", "long", "fbreg -24", declaredAt(2)), want: "absent: no value until line 2"},
	})
}
