package abi

import "probescript/resolver/internal/format/producer"

// Compiler is whose reading of a psABI a C or C++ function follows.
type Compiler uint8

// The compilers.
const (
	// UnknownCompiler may pass any struct in memory, so a function's code has to show that it does not.
	UnknownCompiler Compiler = iota
	GCC
	Clang
)

// CompilerOf returns the reading that a compiler is known to have. clang takes -fpcc-struct-return only for i386, where
// it is the default.
func CompilerOf(c producer.Compiler) Compiler {
	switch {
	case c.Lacks("-fpcc-struct-return"):
		return GCC
	case c.Is(producer.Clang):
		return Clang
	}
	return UnknownCompiler
}
