package plan

// The limits of loops.
const (
	MaxCursors = 14
	// MaxNesting is how many loops may run inside one another. BPF allows 8 frames, and each level takes two.
	MaxNesting = 3
	// MaxRounds is shared by all the loops of one run of a plan.
	MaxRounds = 1 << 16
	// MaxElementCaptures and MaxElementNodes bound one round of a walk, apart from the walks inside it.
	MaxElementCaptures = 128
	MaxElementNodes    = 2500
)

// Loop visits the elements of a data structure, as a state machine whose state is some words, the cursors.
//
// Init gives the cursors their first values, in order. Each round then evaluates While, and ends the loop if that is 0.
// If When holds, the round is at an element, which a [Find] or a [Walk] takes. Last, all of Next is evaluated, and only
// then assigned. A fault in any of these ends the loop with that fault.
//
// A [Cursor] always means one of the innermost loop. Init lies outside the loop, so it is how the values of an enclosing
// loop get in. It is also the place for whatever is the same in every round.
type Loop struct {
	// Init has no gaps. A nil in Next leaves that cursor as it is.
	Init, Next [MaxCursors]Expr
	While      Expr
	// When is nil if every round is at an element.
	When Expr
	// Rounds bounds the rounds, of which the one that ends the loop is one.
	Rounds int
	// Shared says that the loop follows a data structure in ordinary memory, which other threads may be changing. It reads
	// ahead, as [ReadAhead] describes.
	Shared bool
}

// Cursor is the value that one of a loop's cursors had at the start of the round.
type Cursor uint8

// Cursors counts the loop's cursors.
func (l *Loop) Cursors() (n int) {
	for n < MaxCursors && l.Init[n] != nil {
		n++
	}
	return n
}

// Cursor adds a cursor that starts with a value. Set its entry in Next if it is to change.
func (l *Loop) Cursor(first Expr) Cursor {
	n := l.Cursors()
	l.Init[n] = first
	return Cursor(n)
}

// Find is Value at the loop's first element. It is the fault Absent if there is none, and Unfinished if the rounds run out.
type Find struct {
	Loop  Loop
	Value Expr
	// Optional marks a check that a value can do without. A back end that cannot loop may give 0 for it.
	Optional bool
}

// Once returns a value that is made of words which are evaluated only once, however often it uses them. Each goes through bind.
// It is a loop of one round, with those words as its cursors.
func Once(value func(bind func(Expr) Expr) Expr) Find {
	once := Loop{While: Const(1), Rounds: 1}
	v := value(func(e Expr) Expr { return once.Cursor(e) })
	return Find{Loop: once, Value: v}
}

// Walk is the part of a capture of the kind Elements that says what to take at each element of a loop.
//
// Each element adds a small record to the heap: 8 bytes with the offset of its end, then cells and faults as in a
// [Record], and then the bytes of its captures. The capture is marked Truncated if the rounds run out, or at an element
// that comes after MaxElements, after the capture's Max bytes, or when the record has no room for its cells.
type Walk struct {
	Loop        Loop
	Captures    []Capture
	MaxElements int
	// Twice takes the whole capture a second time, in place of the first, and as if it were Fresh. It is Damaged unless both
	// give the same fault and the same bytes. The rounds of the first do not count against MaxRounds afterwards.
	Twice bool
}

// FaultsStart is the offset of the faults in one element.
func (w *Walk) FaultsStart() int { return 8 + 8*len(w.Captures) }

// HeapStart is the least size of one element.
func (w *Walk) HeapStart() int { return w.FaultsStart() + (len(w.Captures)+7)&^7 }

// ElementSize is the greatest size of one element.
func (w *Walk) ElementSize() int { return w.HeapStart() + heapSize(w.Captures) }

// heapSize is the most that some captures add to the heap.
func heapSize(captures []Capture) (size int) {
	for _, c := range captures {
		size += c.Max
		if c.Walk != nil {
			size += c.Walk.ElementSize()
		}
	}
	return min(size, MaxRecord)
}

func (l Loop) mapExprs(change func(Expr) Expr) Loop {
	for i := range l.Init {
		l.Init[i] = unlessNil(change, l.Init[i])
	}
	l.While, l.When = change(l.While), unlessNil(change, l.When)
	for i := range l.Next {
		l.Next[i] = unlessNil(change, l.Next[i])
	}
	return l
}

// Body returns the roots of the expressions that each round evaluates.
func (l Loop) Body() (roots []Expr) {
	l.Init = [MaxCursors]Expr{}
	l.mapExprs(collectInto(&roots))
	return roots
}

// Nesting returns how many loops run inside one another to take a capture.
func (c Capture) Nesting() int {
	deepest := max(nesting(c.From), nesting(c.Len))
	if c.Walk != nil {
		deepest = max(deepest, c.Walk.Loop.nesting())
		for _, inner := range c.Walk.Captures {
			deepest = max(deepest, 1+inner.Nesting())
		}
	}
	return deepest
}

func nesting(roots ...Expr) (deepest int) {
	for _, e := range roots {
		if find, ok := e.(Find); ok {
			deepest = max(deepest, find.Loop.nesting(), 1+nesting(find.Value))
		} else {
			deepest = max(deepest, nesting(Operands(e)...))
		}
	}
	return deepest
}

func (l *Loop) nesting() int { return max(nesting(l.Init[:]...), 1+nesting(l.Body()...)) }
