package signatures

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"probescript/test/toolchain"
)

// cFamily generates C or C++. The functions and their callers are compiled apart, but for the static ones.
type cFamily struct{ cxx bool }

func (g cFamily) build(tc toolchain.Toolchain, optimized bool) string {
	compiler, level := string(tc.Family), "-O0"
	if g.cxx {
		compiler = map[toolchain.Family]string{toolchain.GCC: "g++", toolchain.Clang: "clang++"}[tc.Family] + " -x c++ -std=c++20"
	}
	if tc.Family == toolchain.Clang {
		compiler += " -fstandalone-debug"
	}
	if optimized {
		level = "-O2"
	}
	return compiler + " -g -w " + level + " -o t main.c functions.c -latomic"
}

const cHeader = `#include <stdbool.h>
#ifdef __cplusplus
struct Filled {};
#endif
extern volatile long long zero;
void effect(void);
void record_signed(const char *, long long), record_unsigned(const char *, unsigned long long), record_wide(const char *, __int128);
void record_real(const char *, double), record_truth(const char *, bool), record_pointer(const char *, void *);
`

const cRecorders = `#include <stdio.h>
#include "types.h"
volatile long long zero;
#define RECORD(kind, T, format, x) \
	__attribute__((noinline)) void record_##kind(const char *path, T v) { printf("%s " format "\n", path, x); }
RECORD(signed, long long, "%lld", v)
RECORD(unsigned, unsigned long long, "%llu", v)
RECORD(wide, __int128, "%lld", v == (long long)v ? (long long)v : 0)
RECORD(real, double, "%.14g", v)
RECORD(truth, bool, "%s", v ? "true" : "false")
RECORD(pointer, void *, "%lu", (unsigned long)v)
void effect(void) {}
`

func (g cFamily) generate(r *rand.Rand, n int, tc toolchain.Toolchain) program {
	s := &cSource{Rand: r, tc: tc, cxx: g.cxx}
	var p program
	var callees, callers, calls strings.Builder
	for i := range n {
		name, before := fmt.Sprint("f", i), s.definitions.Len()
		f := s.function(name)
		callerFile, linkage := &callers, ""
		if s.oneIn(10) {
			callerFile, linkage = &callees, "static "
		}
		fmt.Fprintf(&s.definitions, "%s%s;\nvoid call_%s(void);\n", linkage, f.prototype(), name)
		fmt.Fprintf(&callees, "%s%s\n{\n%s}\n", linkage, f.prototype(), f.body(s.oneIn(2), s.oneIn(4)))
		fmt.Fprintf(callerFile, "void call_%s(void)\n{\n%s}\n", name, f.call())
		fmt.Fprintf(&calls, "\tcall_%s();\n", name)
		p.functions = append(p.functions, function{name: name, spec: "t:" + name, declaration: s.definitions.String()[before:], vector: f.vector()})
	}
	p.files = map[string]string{
		"types.h":     cHeader + s.definitions.String(),
		"functions.c": "#include \"types.h\"\n" + callees.String(),
		"main.c":      cRecorders + callers.String() + "int main(void)\n{\n" + calls.String() + "}\n",
	}
	return p
}

type cFunction struct {
	name, convention string
	params           []cType
	result           cType
}

// overAligned matches a type or a member that is aligned to more than a word.
var overAligned = regexp.MustCompile(`long double|__float128|__int128|aligned\((16|32)|V\d+ m`)

func (s *cSource) function(name string) cFunction {
	f := cFunction{name: name, result: s.value()}
	before := s.definitions.Len()
	for range []int{0, 1, 1, 2, 2, 3, 3, 4, 6, 9}[s.IntN(10)] {
		f.params = append(f.params, s.value())
	}
	if s.oneIn(10) {
		f.convention = "ms_abi"
		if s.tc.Family == toolchain.Clang {
			f.convention = s.oneOf("ms_abi", "vectorcall", "preserve_most", "preserve_all")
		}
	}
	isTiny := func(t cType) bool { return t.aggregate && t.size <= 1 }
	if f.convention == "vectorcall" && (slices.ContainsFunc(f.params, isTiny) || overAligned.MatchString(s.definitions.String()[before:]+f.prototype())) {
		f.convention = "" // clang 22 crashes on a tiny struct in memory and on a long double, and clang 14 misaligns the stack
	}
	if strings.HasPrefix(f.convention, "preserve") { // some releases restore the registers of the result too
		f.result = cType{name: "void"}
	}
	return f
}

func (f cFunction) prototype() string {
	params := []string{"void"}
	for i, t := range f.params {
		params = append(params[:i], fmt.Sprintf("%s a%d", t.name, i))
	}
	return fmt.Sprintf("__attribute__((noinline, %s)) %s %s(%s)", f.convention, f.result.name, f.name, strings.Join(params, ", "))
}

// vector returns the values that hold a float or a vector, and may be small enough for registers.
func (f cFunction) vector() map[string]bool {
	mayBe := func(t cType) bool { return t.floating && (t.size <= 16 || !t.aggregate) }
	all := map[string]bool{"retval": mayBe(f.result)}
	for i, t := range f.params {
		all[fmt.Sprint("a", i)] = mayBe(t)
	}
	return all
}

func (f cFunction) records(value string, t cType) string {
	var b strings.Builder
	for _, s := range t.scalars {
		fmt.Fprintf(&b, "\trecord_%s(\"%s %s%s\", %s);\n", s.kind, f.name, value, s.path, fmt.Sprintf(s.access, value))
	}
	return b.String()
}

// body records the arguments, unless it is quiet and so makes no call, and returns the result.
func (f cFunction) body(opaque, quiet bool) string {
	var b strings.Builder
	b.WriteString("\tzero = 0;\n") // so that the call cannot be left out
	for i, t := range f.params {
		if !quiet {
			b.WriteString(f.records(fmt.Sprint("a", i), t))
		}
	}
	if f.result.name != "void" {
		statements, expression := construct(f.result, "r", opaque)
		fmt.Fprintf(&b, "%s\treturn %s;\n", statements, expression)
	}
	return b.String()
}

func (f cFunction) call() string {
	var b strings.Builder
	var args []string
	for i, t := range f.params {
		statements, expression := construct(t, fmt.Sprint("a", i), true)
		b.WriteString(statements)
		args = append(args, expression)
	}
	if b.WriteString("\t"); f.result.name != "void" {
		b.WriteString(f.result.name + " retval = ")
	}
	fmt.Fprintf(&b, "%s(%s);\n%s", f.name, strings.Join(args, ", "), f.records("retval", f.result))
	return b.String()
}

// construct returns an expression for the value of a type, and the statements that must come before it.
func construct(t cType, variable string, opaque bool) (statements, expression string) {
	if t.constructed {
		return "", t.name + "(Filled{})"
	}
	return fmt.Sprintf("\t%s %s; %s\n", t.name, variable, assignments(variable, t.scalars, opaque)), variable
}
