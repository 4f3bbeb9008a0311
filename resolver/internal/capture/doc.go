// Package capture evaluates a probe's expressions against the variables of a site, and turns the typed values that
// result into the captures of a plan and the shapes that decode them.
//
// It works in two steps. An [Evaluator] turns an expression into an [Operand], which is a type and a location:
//
//	eval.go     names, dereferences, addresses, casts and sums
//	member.go   members, also through pointers and embedded structs
//	enum_path.go  paths through the variants of Rust's enums
//	holder.go   paths through Rust's locks, cells and counted pointers
//	index.go    indexes, slices and :string
//	search.go   keys in maps, and $len
//	projection.go  $walk, and what follows a slice
//	bases.go    casts between a C++ class and its bases
//
// [Builder.Shape] then adds the captures that read the operand at a hit:
//
//	builder.go  the list of captures and its limits
//	shape.go    the choice by kind of type, and scalars
//	struct.go   structs and tuples
//	enum.go     Rust's enums
//	variant.go  a library's optionals, variants and tuples
//	block.go    reading a struct in one piece
//	list.go     strings and lists
//	collection.go  lists, trees and tables that take a walk
//	recursive.go  Rust's types that contain themselves
//	prime.go    loops that start at what a search has found
//	contents.go what a type is shown as, in words
//	dynamic.go  values whose type is known only at the hit
//	vtable*.go  C++ objects and Rust trait objects, whose vtables give their types
//	typename.go $type
//
// This package knows the rules of the languages, but no library. library.go asks the packages under lang what a struct
// such as std::vector stands for. Each guess about a compiler or a convention is described by a paragraph that begins
// with "Heuristic:" and its name, and has a table test of that name beside its file; see package capturetest.
package capture
