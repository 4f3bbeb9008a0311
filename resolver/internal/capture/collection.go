package capture

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

const (
	// roundsPerElement allows for the rounds that only climb a tree or pass over empty slots, and spareRounds for a large
	// table that is nearly empty.
	roundsPerElement, spareRounds = 8, 4096
	// searchRounds lets a search see thousands of elements.
	searchRounds = 1 << 15
	// innerBytes bounds a walk inside another, and maxSpan the bytes of an element that are read in one piece.
	innerBytes, maxSpan = 8 << 10, 256
)

var errTooDeep = loc.Absent{Code: value.CodeTruncated, Sentence: "it lies too deep; capture it by itself"}

var errUnread = loc.Unsupported("it was not captured, since the probe's handler does not read it")

// counted returns a collection's loop, which now ends after First elements, and is Damaged if the elements are more or fewer
// than Length. So a cycle ends, and a search that has lost part of a changing container does not find a key absent.
func counted(c lang.Collection) plan.Loop {
	l := c.Loop
	isElement := plan.Expr(plan.Const(1))
	if l.When != nil {
		isElement = plan.Combine(plan.Ne, l.When, plan.Const(0))
	}
	countDown := func(from plan.Expr) plan.Cursor {
		left := l.Cursor(from)
		l.Next[left] = plan.Combine(plan.Sub, left, isElement)
		return left
	}
	if damaged := plan.Fail(plan.Damaged); c.Length != nil {
		left := countDown(c.Length)
		l.While = plan.If(l.While, plan.If(left, plan.Const(1), plan.If(isElement, damaged, plan.Const(1))), plan.If(left, damaged, plan.Const(0)))
	}
	if c.First != nil {
		l.While = plan.Both(countDown(c.First), l.While)
	}
	return l
}

// mayWalk returns why the value in hand can have no walk, or nil.
func (b *Builder) mayWalk() error {
	switch {
	case b.nesting == plan.MaxNesting:
		return errTooDeep
	case b.Unread:
		return errUnread
	case b.frozen:
		return errFrozen
	}
	return nil
}

// addWalk takes the elements of a walk, unless from faults.
func (b *Builder) addWalk(walk *plan.Walk, from plan.Expr) (plan.CaptureRef, error) {
	room := MaxBytes
	if b.nesting > 0 {
		room = innerBytes
	}
	return b.Add(plan.Capture{Kind: plan.Elements, From: from, Max: min(room, walk.MaxElements*walk.ElementSize()), Walk: walk})
}

// collection captures the elements of a collection with one walk. One that another thread may change is walked twice, with all
// that is inside it.
func (b *Builder) collection(of lang.Collection, c context) (plan.Shape, error) {
	if err := b.mayWalk(); err != nil {
		return nil, err
	}
	each := b.forElements()
	each.twice = b.twice || of.Loop.Shared
	shape := each.element(of, context{depth: c.depth, followed: c.followed, wrapped: c.wrapped, inList: true, raw: c.raw})
	b.shapes = each.shapes
	walk := &plan.Walk{Loop: primed(counted(of)), Captures: each.Captures, MaxElements: b.Limits.MaxItems}
	walk.Twice = !b.twice && (of.Loop.Shared || firstSearch(plan.Capture{Walk: walk}.Exprs()...) != nil)
	walk.Loop.Rounds, shape.Captures, shape.MaxElements = roundsPerElement*walk.MaxElements+spareRounds, len(each.Captures), walk.MaxElements
	var err error
	shape.CaptureRef, err = b.addWalk(walk, c.guard(plan.Const(0)))
	return shape, err
}

// element captures one element.
func (b *Builder) element(of lang.Collection, c context) (w plan.Walked) {
	parts := []Operand{of.Value}
	if of.Key != nil {
		parts = append(parts, *of.Key)
	}
	blocks := spansOf(parts)
	for i, span := range blocks {
		blocks[i].source = b.Append(span.capture())
	}
	shape := func(x Operand) plan.Shape {
		inner := c
		for _, held := range blocks {
			if _, ok := held.find(x.Loc, 8*x.Type.Size); ok {
				inner.block = held
			}
		}
		return b.shape(x, inner)
	}
	if of.Key != nil {
		w.Key = shape(*of.Key)
	}
	w.Item = shape(of.Value)
	if of.Key != nil && (of.KeysRepeat || !isTableKey(*of.Key, w.Key)) {
		w.Key, w.Item = nil, plan.Struct{Fields: []plan.Field{{Name: "key", Shape: w.Key}, {Name: "value", Shape: w.Item}}}
	}
	if of.Identity != nil && w.Key == nil { // a key tells elements apart too
		w.Identity = new(b.Append(plan.Capture{From: of.Identity}))
	}
	return w
}

// spansOf returns the memory that holds some operands, in as few blocks as will do.
func spansOf(parts []Operand) (spans []block) {
	for _, x := range parts {
		at, inMemory := x.Loc.Address()
		if !inMemory || x.Type.Size <= 0 || x.Slice != nil || x.View != nil {
			continue
		}
		span := block{at: at, size: min(x.Type.Size, maxSpan)}
		if len(spans) > 0 {
			base, start := plan.SplitOffset(spans[0].at)
			other, offset := plan.SplitOffset(at)
			low, high := min(start, offset), max(start+spans[0].size, offset+span.size)
			if base == other && high-low <= maxSpan {
				spans[0] = block{at: plan.Plus(base, low), size: high - low}
				continue
			}
		}
		spans = append(spans, span)
	}
	return spans
}

// isTableKey reports whether the keys of a map can be those of a Lua table.
//
// Heuristic: keys of a table. A number, an enumerator or a string can. Two C strings with the same text are different keys
// to a map that compares their addresses, so they may repeat.
func isTableKey(key Operand, shape plan.Shape) bool {
	switch shape.(type) {
	case plan.Scalar, plan.Wide:
		return true
	case plan.Text, plan.WideText:
		return referent(key).Type.Kind != types.Pointer
	}
	return false
}
