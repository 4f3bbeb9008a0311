package lang

import (
	"probescript/internal/plan"
	"probescript/internal/value"
)

// Collection is the view of elements that a loop must visit one by one, as those of a list, a tree or a hash table.
//
// Key, Value and Identity are written in terms of the loop's cursors, and mean the element at which a round is. All the other
// fields lie outside the loop. Anything else that a round needs from the container itself must come in through a cursor.
//
// Package capture sets Loop.Rounds, counts the elements against Length, and adds up to four cursors of its own. If Loop.Shared is
// set, as it is for every container, it also reads the elements twice to notice a change by another thread.
type Collection struct {
	Loop plan.Loop
	// Key is nil for a list or a set. KeysRepeat says that several elements may have one key.
	Key        *Operand
	KeysRepeat bool
	Value      Operand
	// Length is the number of elements that the container claims to have. It is nil if it keeps none.
	Length plan.Expr
	// Identity is a word that differs between elements, such as a node's address. It is needed if Length is nil.
	Identity plan.Expr

	// First is set by an expression such as x[:n], and takes only so many elements. What follows then applies to each.
	First plan.Expr
}

// Indexed returns the collection of so many elements that are each found from their index alone, as in a ring buffer. At is given
// the index, and a function that brings a value from outside into the loop.
func Indexed(length plan.Expr, at func(i plan.Expr, keep func(plan.Expr) plan.Expr) Operand) Collection {
	c := Collection{Length: length}
	i, n := c.Loop.Cursor(plan.Const(0)), c.Loop.Cursor(length)
	c.Loop.While, c.Loop.Next[i] = plan.Combine(plan.LtU, i, n), plan.Plus(i, 1)
	c.Value = at(i, func(e plan.Expr) plan.Expr { return c.Loop.Cursor(e) })
	return c
}

// Derived is the view of a value that is computed from others once the event is decoded, such as the text of a time.
type Derived struct {
	Parts []Operand
	// Compute takes the values of Parts, any of which may be absent. It may run on any goroutine.
	Compute func(parts []value.Value) value.Value
}

// A Formatter returns the view of x:text, or nil if x is not of a type that it knows.
type Formatter func(x Operand) View

func (Collection) view() {}
func (Derived) view()    {}
