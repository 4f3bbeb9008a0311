package abi

import (
	"regexp"
	"strconv"
)

// Compiler is whose reading of the x86-64 psABI a C or C++ function follows.
type Compiler uint8

// The compilers.
const (
	// UnknownCompiler may pass any struct in memory, so a function's code has to show that it does not.
	UnknownCompiler Compiler = iota
	GCC
	Clang
)

// The newest releases that internal/signatures has been run on.
const newestGCC, newestClang = 16, 22

var (
	gccRelease   = regexp.MustCompile(`^GNU \S+ (\d+)\.`)
	clangRelease = regexp.MustCompile(`clang version (\d+)\.`)
)

// CompilerOf reads a unit's DW_AT_producer.
func CompilerOf(producer string) Compiler {
	isUpTo := func(release *regexp.Regexp, newest int) bool {
		m := release.FindStringSubmatch(producer)
		if m == nil {
			return false
		}
		major, err := strconv.Atoi(m[1])
		return err == nil && major <= newest
	}
	switch {
	case isUpTo(gccRelease, newestGCC):
		return GCC
	case isUpTo(clangRelease, newestClang):
		return Clang
	}
	return UnknownCompiler
}
