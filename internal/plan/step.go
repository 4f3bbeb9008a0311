package plan

import "probescript/internal/value"

// Step is a node of a handler that runs at the hit, once the plan's guard has held. The steps make a tree, and each of
// its leaves either counts the hit in a [Tally] or sends it on as a record. So a handler need only be compiled for the
// cases in which its result is sure: Lua does the rest.
//
// A step's expressions may have [Var] and [Fact]. A fault in one, outside a [Take], sends the hit.
type Step interface {
	// mapParts returns a copy of the step in which its expressions, and then the steps after it, have been passed through
	// the functions. Every walk and rewrite of steps is built on it.
	mapParts(expr func(Expr) Expr, next func(Step) Step) Step
}

// The limits of the steps of one plan.
const (
	MaxVars     = 512
	MaxTallyKey = 60 // words
	MaxSums     = 8
)

type (
	// Take makes a capture into variables: its fault, then its word. For bytes that is their length, and TextVars(Max)
	// more variables hold them, little-endian and padded with zeros. After a fault other than Truncated all those are 0.
	Take struct {
		Capture
		Into Var
		Then Step
	}

	// Let gives a variable its value.
	Let struct {
		Var   Var
		Value Expr
		Then  Step
	}

	// Test goes on with Then if If is not 0.
	Test struct {
		If         Expr
		Then, Else Step
	}

	// Send makes the plan's record.
	Send struct {
		// Final sends every later hit of the probe too, since Lua may raise an error that they must not outlive.
		Final bool
	}

	// Tally counts the hit under a key, and makes no record. If there is no room for a key, the hit is sent.
	Tally struct {
		Key  []Expr
		Sums []Sum
		// Puts change the store, under different keys. They are all made if the hit is counted, and otherwise none is.
		Puts []Put
		// Merge takes the hits of a key, on the trace's goroutine. It is nil where the handler does nothing.
		Merge func(*Tallied)
	}
)

// TextVars is the number of variables that hold up to most bytes, and a NUL after them.
func TextVars(most int) int { return most/8 + 1 }

// Sum is an unsigned word that a Tally adds up.
type Sum struct {
	Value Expr
	// Extremes keeps the least and the greatest too.
	Extremes bool
}

// Tallied is some hits that ended in one Tally with one key.
type Tallied struct {
	Key   []uint64
	Count uint64
	// First is the time of the first, as Now gives it.
	First uint64
	Sums  []Summed
	// Stack is what a [StackKey] in the key stands for.
	Stack value.Value
}

// Summed is the values of a Sum: their total in 128 bits and, if they were asked for, their extremes.
type Summed struct{ Low, High, Least, Greatest uint64 }

// Var is a word that an earlier step has set.
type Var uint16

// Fact is something that a record's header would say of the hit.
type Fact uint8

// The facts. The thread's name takes two words, little-endian and padded with zeros.
const (
	FactPID Fact = iota
	FactTID
	FactCPU
	FactCommLow
	FactCommHigh
)

// Tallies returns the tallies of a tree, in the order of Steps.
func Tallies(root Step) []*Tally {
	var all []*Tally
	Steps(root, func(s Step) {
		if tally, ok := s.(*Tally); ok {
			all = append(all, tally)
		}
	})
	return all
}
