package plan

import "probescript/internal/value"

// Store is a map that the handlers of several points share. It holds the items of a script's tables while only steps
// use them.
//
// Lua needs the items to handle a hit. So the first hit that any of those handlers sends recalls the store: from then on
// they all send every hit, and its entries no longer change.
type Store struct {
	// ByThread says that no two threads use one key, so that a [Hold] need not exclude other threads.
	ByThread bool
	// Ordered says that the entries must be given back in the order in which they were made.
	Ordered bool
	// Stacks are those of [KeepStack], by their numbers. The trace enters each before a tally or an entry can bring its number.
	Stacks []*value.Value
	// Restore takes the entries once the store has been recalled, on the trace's goroutine.
	Restore func([]Entry)
}

// The limits of a store, and of the steps that use it.
const (
	// ShortKey and LongKey are the two lengths that a key may have, in words.
	ShortKey = 2
	LongKey  = 17
	// MaxPuts bounds the Puts of one Tally.
	MaxPuts = 12
	// MaxEntries bounds the entries whose keys have one length.
	MaxEntries = 1 << 20
	// MaxStacks bounds the numbers of stacks.
	MaxStacks = 1 << 20
)

// Item is what a store has under a key. Its Tag is 0 where there is no entry.
type Item struct{ Tag, Word uint64 }

// Entry is a key of a store, with its item.
type Entry struct {
	Key []uint64
	Item
}

type (
	// Share is the first step of each handler that shares a store.
	Share struct {
		Store *Store
		Then  Step
	}

	// Hold gives the hit the sole use of the store, until its steps end. It comes once before any [Get] or [Put].
	// If the store cannot be had soon, the hit is sent.
	Hold struct {
		// Into gets Time, or a later time that an earlier holder gave. So a hit never finds a time from its future.
		Time Expr
		Into Var
		Then Step
	}

	// Get reads an item into two variables: its tag, and then its word.
	Get struct {
		Key  []Expr
		Into Var
		Then Step
	}

	// TakeStack prepares for a [KeepStack], in two variables. It may sleep, so it is best done before a [Hold].
	TakeStack struct {
		// Key is a [StackKey], or faults. Hits of a point with the same StackKey may share a number.
		Key Expr
		// Captures make the stack's record. They stand in for those of the plan, one for one.
		Captures []Capture
		Into     Var
		Then     Step
	}

	// KeepStack puts a number for the hit's stack, from 0 up, in the first variable of a [TakeStack]. The back end hands the trace a
	// record for each new number. If it has no room for that, the hit is sent.
	KeepStack struct {
		Taken Var
		Then  Step
	}
)

// Put sets an item, or deletes it if Tag is nil. Its expressions read no memory and cannot fault.
type Put struct {
	Key       []Expr
	Tag, Word Expr
}

func (s *Share) mapParts(_ func(Expr) Expr, next func(Step) Step) Step {
	return &Share{s.Store, next(s.Then)}
}

func (s *Hold) mapParts(expr func(Expr) Expr, next func(Step) Step) Step {
	return &Hold{expr(s.Time), s.Into, next(s.Then)}
}

func (s *Get) mapParts(expr func(Expr) Expr, next func(Step) Step) Step {
	return &Get{mapEach(s.Key, expr), s.Into, next(s.Then)}
}

func (s *KeepStack) mapParts(_ func(Expr) Expr, next func(Step) Step) Step {
	return &KeepStack{s.Taken, next(s.Then)}
}

func (s *TakeStack) mapParts(expr func(Expr) Expr, next func(Step) Step) Step {
	mapped := &TakeStack{Key: expr(s.Key), Into: s.Into}
	for _, c := range s.Captures {
		mapped.Captures = append(mapped.Captures, c.Map(expr))
	}
	mapped.Then = next(s.Then)
	return mapped
}

func (p Put) mapExprs(expr func(Expr) Expr) Put {
	return Put{mapEach(p.Key, expr), unlessNil(expr, p.Tag), unlessNil(expr, p.Word)}
}

func mapEach(all []Expr, change func(Expr) Expr) (mapped []Expr) {
	for _, e := range all {
		mapped = append(mapped, change(e))
	}
	return mapped
}
