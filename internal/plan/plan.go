// Package plan is the language between the resolver and the back ends.
//
// A [Plan] says what to do when one instruction is reached: test a guard, capture words and bytes into a [Record],
// and update slots. Its leaves are [Expr] trees over registers and memory. DWARF locations, marker operands, ABI
// rules and casts all become plans, so a back end knows nothing else. [Plan.Run] interprets a plan, and is the
// reference that every back end must agree with.
//
// A [Point] ties a plan to a [Source] of events, and its [Field] list says how to turn a record back into values. A [Site]
// is the points that together make the events of one function, line or marker.
package plan

import (
	"fmt"
	"slices"
)

// The limits of one plan. Check enforces them.
const (
	MaxRecord   = 48 << 10 // bytes in a record
	MaxCaptures = 1024
	MaxNodes    = 20000 // nodes in all its expressions, counted as trees
	MaxDepth    = 64    // nesting of one expression
)

// Plan is what happens at a hit. If Emit is set and Guard holds, the captures are taken, in order, and make one
// record. Then the updates are made, in order, whatever the guard said; each sees the slots as the one before left them.
type Plan struct {
	Emit bool
	// Guard holds when it is nil, or gives neither 0 nor a fault.
	Guard    Expr
	Captures []Capture
	Updates  []Update
	// Handler, unless it is nil, decides whether the record is made. Only a back end that keeps tallies is given one.
	Handler Step
	// Stops sends the process SIGSTOP after each record, for its reader to undo. Only a back end that says it can is given such a plan.
	Stops bool
}

// CaptureKind says what a capture copies.
type CaptureKind uint8

const (
	// Word is the value of From.
	Word CaptureKind = iota
	// Bytes is Len bytes at the address From, all or none. Len is unsigned; past Max it is cut, and marked Truncated.
	// From is evaluated before Len. No memory is read for a length of 0.
	Bytes
	// CString is the bytes at From before the first NUL. If there is none among the first Max+1, it is the first Max,
	// marked Truncated. If memory ends before either, it is a fault.
	CString
	// Stack is the bytes from the stack pointer up: Max of them, or as many as can be read. It has no From. A back end that
	// can follow the rules from Innermost on may give the chain of callers instead, marked Unwound; see [MaxChain].
	Stack
	// Callers is the kernel's own stack, as its unwinder gives it: addresses of 8 bytes, innermost first, in at most Max
	// bytes. It has no From, and is Unsupported outside the kernel.
	Callers
	// Elements is some captures for each element of a loop, as its Walk says. From is evaluated first, only for its fault.
	// It should be the address of the data structure.
	Elements
	// numCaptureKinds counts them. Each needs an entry in [ExampleCaptures].
	numCaptureKinds
)

// Capture is one item of a record. One whose From or Len faults holds that fault and nothing else. One that
// finds less than Max bytes left in the record's heap is empty, and marked Truncated, unless it has a Walk.
type Capture struct {
	Kind CaptureKind
	From Expr
	Len  Expr
	Max  int
	Walk *Walk
	// Innermost is the rule of a Stack at the very instruction where the plan runs.
	Innermost FrameRule
	// Guess marks a capture that the value may turn out not to need, so that its failure is no failed read.
	Guess bool
	// Fresh forgets what has been read and searched so far. Otherwise a back end may use those results again.
	Fresh bool
	// Symbolic marks a Word that is looked up in the mappings of its process, as a [Symbol] is.
	Symbolic bool
}

// Slot names a word of state by which the points of one site cooperate. There is one such word for each process,
// site, Slot and frame, where a frame is any number that the plan computes, usually a stack address.
type Slot uint8

// Update sets or clears a slot. It does nothing if Frame faults, or unless When holds as a guard does.
type Update struct {
	When  Expr
	Slot  Slot
	Frame Expr
	// Value is stored, or its fault is. Nil clears the slot.
	Value Expr
}

// CopiesStack reports whether one of the captures is a Stack.
func (p *Plan) CopiesStack() bool {
	return slices.ContainsFunc(p.Captures, func(c Capture) bool { return c.Kind == Stack })
}

// Check reports the first limit that the plan is past. Back ends may assume that there is none.
func (p *Plan) Check() error {
	if n := CountCaptures(p.Captures...); n > MaxCaptures {
		return fmt.Errorf("%d words and strings are captured at one hit; the limit is %d", n, MaxCaptures)
	}
	room := MaxRecord - p.HeapStart()
	for _, c := range p.Captures {
		if c.Max > room {
			return fmt.Errorf("a capture of %d bytes does not fit in a record; the limit is %d", c.Max, room)
		}
	}
	nodes := MaxNodes
	for _, e := range p.Exprs() {
		if !fits(e, &nodes, MaxDepth) {
			return fmt.Errorf("the expressions take more than %d operations, or nest deeper than %d", MaxNodes, MaxDepth)
		}
	}
	if slices.ContainsFunc(p.Captures, func(c Capture) bool { return c.Nesting() > MaxNesting }) {
		return fmt.Errorf("walks and searches nest deeper than %d", MaxNesting)
	}
	return nil
}

// CountCaptures counts some captures, and those of their walks.
func CountCaptures(captures ...Capture) int {
	n := len(captures)
	for _, c := range captures {
		if c.Walk != nil {
			n += CountCaptures(c.Walk.Captures...)
		}
	}
	return n
}

// Within reports whether e has at most this many nodes, counted as a tree, and this depth. Its time is bounded by nodes.
func Within(e Expr, nodes, depth int) bool { return fits(e, &nodes, depth) }

func fits(e Expr, nodes *int, depth int) bool {
	if *nodes--; *nodes < 0 || depth == 0 {
		return false
	}
	for _, operand := range Operands(e) {
		if !fits(operand, nodes, depth-1) {
			return false
		}
	}
	return true
}
