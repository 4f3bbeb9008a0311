// Package scope says what the names in an expression mean at one instruction: which variables are in scope there, and
// where each of them is. A [Frame] answers for one [Position], and implements capture.Scope.
//
// A name is first matched to a DIE:
//
//	variables.go        the order of the search: locals, members of this, and globals
//	locals.go           the variables of a function, and which of them are visible at a line
//	lexical_block.go    whether a block contains a line of optimized code
//	globals.go          variables outside functions
//	thread_local.go     thread-local variables and errno, and in rust_thread_local.go the keys of thread_local!
//	special.go          registers, $arg1 and the other $ names
//
// Its location then comes from the debug information:
//
//	locate.go           Frame.Locate, which the rest of this list serves
//	loclist.go          the entry of a location list that holds at an instruction and a view
//	cfa.go              the canonical frame address (CFA) and the frame base
//	entry_value.go      values that are saved at the function's entry
//	prologue.go         parameters that the prologue has not stored yet
//	compiler_bugs.go    locations that the file itself shows to be wrong
//	lost_assignment.go  locations that miss an assignment
//
// The calling convention corrects that location or supplies one, wherever the file confirms the convention:
//
//	parameters.go       parameters that compilers describe badly
//	convention.go       which convention a function has
//	result.go           the results of C and C++ functions
//	amd64.go            choosing among the candidate conventions on x86-64
//	rust.go             Rust's convention, which is not specified
//	golang.go           Go's variables, and $goid
//	go_signature.go     Go's arguments and results, helped by go_stack.go and go_spill.go
//
// Most of this code is heuristics for what particular compilers do. Each is described by a paragraph that begins with
// "Heuristic:" and its name, and has a test of that name beside its file. The tests assemble a few instructions with
// made-up variables; see harness_test.go. When a heuristic cannot decide, the value is absent.
package scope
