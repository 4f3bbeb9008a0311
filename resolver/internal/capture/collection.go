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
	// innerBytes bounds a walk inside another, and maxChecked the bytes of an element or a header that are read twice.
	innerBytes, maxChecked = 8 << 10, 256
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

// collection captures the elements of a collection with one walk.
func (b *Builder) collection(of lang.Collection, c context) (plan.Shape, error) {
	if b.nesting == plan.MaxNesting {
		return nil, errTooDeep
	}
	if b.Unread {
		return nil, errUnread
	}
	if b.frozen {
		return nil, errFrozen
	}
	each, inside := b.forElements(), context{depth: c.depth, followed: c.followed, wrapped: c.wrapped, inList: true, raw: c.raw}
	shape := each.element(of, inside)
	b.shapes = each.shapes
	walk := &plan.Walk{Loop: primed(counted(of)), Captures: each.Captures, MaxElements: b.Limits.MaxItems}
	walk.Loop.Rounds, shape.Captures, shape.MaxElements = roundsPerElement*walk.MaxElements+spareRounds, len(each.Captures), walk.MaxElements
	room := MaxBytes
	if b.nesting > 0 {
		room = innerBytes
	}
	at, size := plan.Expr(plan.Const(0)), int64(0)
	if header, inMemory := of.Header.Loc.Address(); inMemory && of.Header.Type != nil {
		at, size = header, min(of.Header.Type.Size, maxChecked)
	}
	var check plan.Check
	var err error
	again := b.readTwice(&check, c.guard(at), size)
	shape.CaptureRef, err = b.Add(plan.Capture{Kind: plan.Elements, From: c.guard(at), Max: min(room, walk.MaxElements*walk.ElementSize()), Walk: walk})
	if err != nil {
		return nil, err
	}
	again()
	return plan.Checked{Shape: shape, Check: check}, nil
}

// element captures one element, between two readings of its bytes, and then whether it is still linked.
func (b *Builder) element(of lang.Collection, c context) (w plan.Walked) {
	parts := []Operand{of.Value}
	if of.Key != nil {
		parts = append(parts, *of.Key)
	}
	var again []func()
	var blocks []block
	for _, span := range spansOf(parts) {
		span.source.Capture = len(b.Captures)
		blocks, again = append(blocks, span), append(again, b.readTwice(&w.Check, span.at, span.size))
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
	if of.Linked != nil {
		w.Check.Holds = new(b.Append(plan.Capture{From: of.Linked}))
	}
	for _, read := range again {
		read()
	}
	if of.Identity != nil {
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
		span := block{at: at, size: min(x.Type.Size, maxChecked)}
		if len(spans) > 0 {
			base, start := plan.SplitOffset(spans[0].at)
			other, offset := plan.SplitOffset(at)
			low, high := min(start, offset), max(start+spans[0].size, offset+span.size)
			if base == other && high-low <= maxChecked {
				spans[0] = block{at: plan.Plus(base, low), size: high - low}
				continue
			}
		}
		spans = append(spans, span)
	}
	return spans
}

// readTwice captures some bytes, and returns a function that captures them again and has a check compare the two.
func (b *Builder) readTwice(check *plan.Check, at plan.Expr, size int64) (again func()) {
	if size <= 0 {
		return func() {}
	}
	bytes := plan.Capture{Kind: plan.Bytes, From: at, Len: plan.Const(size), Max: int(size), Guess: true}
	before := b.Append(bytes)
	return func() {
		check.Same = append(check.Same, [2]plan.Reading{{Capture: before.Capture}, {Capture: b.Append(bytes).Capture}})
	}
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

// withRecheck captures a value, and if a search has found it, searches and reads it again. If that finds another place or other
// bytes, the value may have been read from an element that was being removed.
func (b *Builder) withRecheck(x Operand, c context) plan.Shape {
	var finds []plan.Find
	x.Loc.Map(func(root plan.Expr) plan.Expr {
		plan.Any(root, func(e plan.Expr) bool {
			find, ok := e.(plan.Find)
			if ok && find.Loop.Rounds == searchRounds && len(finds) == 0 {
				finds = append(finds, find)
			}
			return ok
		})
		return root
	})
	if finds == nil {
		return b.shape(x, c)
	}
	const checks = 4 // captures, each of which repeats the search
	_, nodes := b.left()
	switch {
	case b.Unread:
		return Missing(errUnread)
	case !b.fits(checks, 0) || !plan.Within(finds[0], nodes/(checks+1), plan.MaxDepth-8):
		return Missing(errFull)
	}
	before, err := b.Add(plan.Capture{From: finds[0], Guess: true})
	if err != nil {
		return Missing(err)
	}
	var check plan.Check
	again := func() {}
	for _, span := range spansOf([]Operand{x}) {
		span.source.Capture = len(b.Captures)
		c.block, again = span, b.readTwice(&check, span.at, span.size)
	}
	shape := b.shape(x, c)
	second := finds[0]
	second.Loop.Rounds++ // which makes it another expression, and so another search
	after := b.Append(plan.Capture{From: second, Guess: true})
	again()
	check.Same = append(check.Same, [2]plan.Reading{{Capture: before.Capture, IsWord: true}, {Capture: after.Capture, IsWord: true}})
	if missing, absent := shape.(plan.Missing); absent {
		return missing
	}
	return plan.Checked{Shape: shape, Check: check}
}
