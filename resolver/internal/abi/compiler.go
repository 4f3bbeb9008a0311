package abi

import "probescript/resolver/internal/format/producer"

// Compiler says whose interpretation of a psABI a C or C++ function follows.
type Compiler uint8

// The compilers.
const (
	// UnknownCompiler may pass any struct in memory, so a function's code has to show that it does not.
	UnknownCompiler Compiler = iota
	GCC
	Clang
)

// CompilerOf returns the interpretation that a compiler is known to follow. gcc is known only if it recorded its flags
// and -fpcc-struct-return is not among them. clang accepts that flag only for i386, where it is the default.
func CompilerOf(c producer.Compiler) Compiler {
	switch {
	case c.Lacks("-fpcc-struct-return"):
		return GCC
	case c.Is(producer.Clang):
		return Clang
	}
	return UnknownCompiler
}
