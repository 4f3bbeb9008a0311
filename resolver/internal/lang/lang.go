// Package lang is the interface between package capture and the descriptions of library and runtime types.
//
// Debug information describes a std::vector as three pointers, but a user wants its elements. A [Recognizer] closes
// that gap: it matches a type by its name and its members, and returns a [View] that says where the contents are. It
// reads no memory and takes no captures. Package capture turns the view into captures, applies the limits, and lets
// expressions index, slice or dereference it.
//
// The recognizers are in the packages cxx, golang and rust below this one, with a file for each type or family of
// types. To add a container, copy cxx/vector.go, and add the function to the list in that package's main file.
//
// The files here are:
//
//	lang.go      Recognizer, and the kinds of View
//	operand.go   Operand, a typed location, and how to reach its members and what it points to
//	match.go     matching a type by its name, and finding a member at any depth
//	sequence.go  Sequence, and the common ways to describe one
//	variant.go   Variant and Tuple
//	collection.go  Collection, for the containers that take a loop
package lang

import (
	"reflect"

	"probescript/internal/plan"
	"probescript/resolver/internal/types"
)

// A Recognizer returns the view of the struct x, or nil if x is not of its type or lacks the members that it expects.
// A struct that nothing recognizes is shown as its members. Every offset must come from the debug information, unless
// an ABI fixes it, so that a library with another layout is never misread.
type Recognizer func(x Operand) View

// Recognize returns the view from the first recognizer that matches x, or nil.
func Recognize(recognizers []Recognizer, x Operand) View {
	if x.Type.Kind != types.Struct && x.Type.GoKind != reflect.Map && x.Type.GoKind != reflect.Chan {
		return nil
	}
	for _, recognize := range recognizers {
		if view := recognize(x); view != nil {
			return view
		}
	}
	return nil
}

// A View says what a struct stands for. It is a [Sequence], a [Collection], a [Pointer], a [Wrapper], a [Dynamic],
// a [Variant], a [Tuple], [Derived] or [Absent]. Each kind has a case in capture's Builder.view.
type View interface{ view() }

// Pointer is the view of a smart pointer. It is shown as the plain pointer Raw, and expressions can follow it.
type Pointer struct {
	Raw Operand
	// Length, if it is set, is what $len gives, as for a Go channel.
	Length plan.Expr
}

// Wrapper is the view of a struct that is shown as the one value inside it. Inner lies within the struct's own bytes.
type Wrapper struct{ Inner Operand }

// Dynamic is the view of a value whose type is known only at the hit, such as a Go interface.
type Dynamic struct {
	// NonNil is 0 if it holds no value. Otherwise Descriptor is the run-time address of the descriptor of the value's type.
	NonNil, Descriptor plan.Expr
	// Data is the word that holds the value or points to it.
	Data Operand
	// Likely lists what the memory at an address probably refers to, where Data points there. A probe captures these
	// speculatively, since it cannot ask for more once the type is known. Each is a Sequence of text or a Dynamic.
	Likely func(at plan.Expr) []View
	// Chain, if it is set, returns the values that are probably wrapped inside one another, each of them a Dynamic.
	Chain func() Collection
	// Value locates the value once its type t is known. The type is direct if Data is the value itself.
	Value func(name string, t *types.Type, direct bool) Operand
}

// Absent is the view of a recognized type whose contents cannot be found. Its value is nil, for this reason.
type Absent struct {
	Why error
	// Elem is the type of its elements, if it has any and that is known.
	Elem *types.Type
}

func (Sequence) view() {}
func (Pointer) view()  {}
func (Wrapper) view()  {}
func (Dynamic) view()  {}
func (Absent) view()   {}

// PointerIn returns the view of a smart pointer that keeps its plain pointer in the named member, or nil if it has none.
func PointerIn(x Operand, member string) View {
	raw, ok := x.Find(member, types.Pointer)
	if !ok {
		return nil
	}
	return Pointer{Raw: raw}
}
