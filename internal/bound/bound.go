// Package bound says how a figure may differ from the truth, so that the doubt travels with the result.
package bound

import "fmt"

// Kind is the direction in which a figure may be off. A later kind promises less.
type Kind uint8

// The kinds.
const (
	Exact   Kind = iota
	AtLeast      // it may be too low
	About        // it may be off either way
)

// String returns the name that Lua and JSON use, which is "" for Exact.
func (k Kind) String() string { return [...]string{"", "at_least", "about"}[k] }

// Mark returns what is printed before a figure of this kind.
func (k Kind) Mark() string { return [...]string{"", ">=", "~"}[k] }

// Bound is how a figure may be off, and why. The zero value says that it is exact.
type Bound struct {
	Kind Kind
	// Why is one sentence without a full stop.
	Why string
}

// Loss returns the bound of a count that lacks so many events.
func Loss(events uint64) Bound {
	switch events {
	case 0:
		return Bound{}
	case 1:
		return Bound{AtLeast, "1 event was lost"}
	}
	return Bound{AtLeast, fmt.Sprint(events, " events were lost")}
}

// Join returns the bound of a figure to which both apply: the weaker one, or else b.
func (b Bound) Join(other Bound) Bound {
	if other.Kind > b.Kind {
		return other
	}
	return b
}
