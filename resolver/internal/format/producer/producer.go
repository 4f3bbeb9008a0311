// Package producer reads DW_AT_producer: which compiler made a unit, with which flags, and whether that release is
// tested.
//
// A heuristic that yields a value must ask [Compiler.Is], which is false for a release outside the table here. One that
// only withholds a value may look at the Family alone.
package producer

import (
	"slices"
	"strings"
)

// Family is a kind of compiler.
type Family uint8

// The families.
const (
	Unknown Family = iota
	GCC
	Clang
	Rust
	Go
)

// known has the oldest and the newest release of each family that the tests build with. See test/toolchain.
var known = [...]struct{ oldest, newest int }{GCC: {12, 16}, Clang: {14, 22}, Rust: {70, 96}, Go: {16, 27}}

// Compiler is the one that made a unit.
type Compiler struct {
	Family Family
	// Release is the 12 of gcc 12.2, or the 21 of Go 1.21. It is 0 if it cannot be read, as for rustc 2.0.
	Release int
	// flags are those that gcc recorded, each after a space.
	flags string
}

// Of reads a unit's DW_AT_producer.
func Of(producer string) Compiler {
	if rest, ok := strings.CutPrefix(producer, "GNU "); ok && !strings.HasPrefix(rest, "AS ") {
		_, version, _ := strings.Cut(rest, " ") // after the language
		c := Compiler{Family: GCC, Release: leadingNumber(version)}
		if i := strings.Index(version, " -"); i >= 0 {
			c.flags = version[i:]
		}
		return c
	}
	if version, ok := strings.CutPrefix(producer, "Go cmd/compile "); ok {
		return OfGo(version)
	}
	if _, version, ok := strings.Cut(producer, "rustc version "); ok {
		return Compiler{Family: Rust, Release: minor(version)}
	}
	if _, version, ok := strings.Cut(producer, "clang version "); ok {
		return Compiler{Family: Clang, Release: leadingNumber(version)}
	}
	return Compiler{}
}

// OfGo reads a version as runtime.Version gives it.
func OfGo(version string) Compiler {
	_, number, _ := strings.Cut(version, "go")
	return Compiler{Family: Go, Release: minor(number)}
}

// minor returns the 21 of 1.21.3, and 0 for another major version.
func minor(version string) int {
	if rest, ok := strings.CutPrefix(version, "1."); ok {
		return leadingNumber(rest)
	}
	return 0
}

func leadingNumber(s string) int {
	const longest = 6
	n := 0
	for i := 0; i < min(len(s), longest) && '0' <= s[i] && s[i] <= '9'; i++ {
		n = 10*n + int(s[i]-'0')
	}
	return n
}

// Is reports whether the compiler is a known release of a family.
func (c Compiler) Is(family Family) bool {
	return c.Family == family && family != Unknown && known[family].oldest <= c.Release && c.Release <= known[family].newest
}

// Has reports whether the compiler recorded one of these flags.
func (c Compiler) Has(flags ...string) bool {
	for recorded := range strings.FieldsSeq(c.flags) {
		if slices.Contains(flags, recorded) {
			return true
		}
	}
	return false
}

// Lacks reports whether the compiler was surely given none of these flags. Only gcc records them, and not under
// -gno-record-gcc-switches.
func (c Compiler) Lacks(flags ...string) bool { return c.Is(GCC) && c.flags != "" && !c.Has(flags...) }
