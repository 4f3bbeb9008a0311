// Package syntax parses the expressions that say what a probe captures, such as "n=req->len:u32".
//
// [Parse] returns an [Item]: an optional name, a tree of [Node] values, and an optional type. Package capture evaluates
// the tree.
package syntax

// The limits of one expression.
const (
	MaxLength = 1024 // bytes
	MaxDepth  = 32   // operators and parentheses, nested or chained
)

// Item is one entry of a probe's list.
type Item struct {
	Text string
	// Alias is the name before the =, if there is one.
	Alias string
	X     Node
	// As is the type after the colon, if there is one.
	As string
}

// Node is an expression.
type Node interface{ node() }

type (
	// Ident is a variable, perhaps with a scope, as in ns::x.
	Ident string
	// Special is a name after a $.
	Special string
	// Register is a name after a %.
	Register string
	// Number is an integer.
	Number int64
	// String is a string in quotes, without them.
	String string

	// Member is X.Name or X->Name; the two mean the same.
	Member struct {
		X    Node
		Name string
	}
	// Index is X[At].
	Index struct{ X, At Node }
	// Slice is X[:Len].
	Slice struct{ X, Len Node }
	// Deref is *X.
	Deref struct{ X Node }
	// AddressOf is &X.
	AddressOf struct{ X Node }
	// Sum is X + Y, or X - Y.
	Sum struct {
		X, Y  Node
		Minus bool
	}
	// Cast is (Type *)X, with any number of stars.
	Cast struct {
		Type  string
		Stars int
		X     Node
	}
	// Assertion is Go's X.(Type).
	Assertion struct {
		X    Node
		Type string
	}
	// Call is $Name(X), or $Name(X, Y). Y is nil for a function of one argument.
	Call struct {
		Name string
		X, Y Node
	}
	// Exit is $exit(X).
	Exit struct{ X Node }
)

func (Ident) node()     {}
func (Special) node()   {}
func (Register) node()  {}
func (Number) node()    {}
func (Member) node()    {}
func (Index) node()     {}
func (Slice) node()     {}
func (Deref) node()     {}
func (AddressOf) node() {}
func (Sum) node()       {}
func (Cast) node()      {}
func (Assertion) node() {}
func (String) node()    {}
func (Call) node()      {}
func (Exit) node()      {}

// Name returns the name of the item's field: its alias, or else its last member or its variable. It is empty
// for an expression that has neither.
func (it Item) Name() string {
	if it.Alias != "" {
		return it.Alias
	}
	for n := it.X; n != nil; {
		switch leaf := n.(type) {
		case Ident:
			return lastPart(string(leaf))
		case Special:
			return string(leaf)
		case Register:
			return string(leaf)
		case Member:
			return leaf.Name
		case Number, String:
			return ""
		}
		n = operands(n)[0]
	}
	return ""
}

func lastPart(name string) string {
	for i := len(name) - 1; i >= 0; i-- {
		if name[i] == ':' {
			return name[i+1:]
		}
	}
	return name
}

// Any reports whether match holds for n or for anything below it.
func Any(n Node, match func(Node) bool) bool {
	if match(n) {
		return true
	}
	for _, operand := range operands(n) {
		if Any(operand, match) {
			return true
		}
	}
	return false
}

func operands(n Node) []Node {
	switch n := n.(type) {
	case Member:
		return []Node{n.X}
	case Index:
		return []Node{n.X, n.At}
	case Slice:
		return []Node{n.X, n.Len}
	case Deref:
		return []Node{n.X}
	case AddressOf:
		return []Node{n.X}
	case Sum:
		return []Node{n.X, n.Y}
	case Cast:
		return []Node{n.X}
	case Assertion:
		return []Node{n.X}
	case Call:
		return []Node{n.X} // Y is a member's name, and no expression
	case Exit:
		return []Node{n.X}
	}
	return nil
}
