package capture

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Another thread may move or free what a container holds while that is being read. So the way to it is taken again afterwards.

// firstSearch returns the outermost search of a container in the first of some expressions that has one, or nil.
func firstSearch(roots ...plan.Expr) (search plan.Expr) {
	for _, root := range roots {
		if plan.Any(root, func(e plan.Expr) bool {
			find, ok := e.(plan.Find)
			search = e
			return ok && find.Loop.Shared && !find.Optional
		}) {
			return search
		}
	}
	return nil
}

func sameWords(before, after plan.CaptureRef) [2]plan.Reading {
	return [2]plan.Reading{{Capture: before.Capture, IsWord: true}, {Capture: after.Capture, IsWord: true}}
}

// withRecheck captures a value, and if a search has found it, searches and reads it again. If that finds another place or other
// bytes, the value may have been read from an element that was being removed.
func (b *Builder) withRecheck(x Operand, c context) plan.Shape {
	var roots []plan.Expr
	x.Loc.Map(func(root plan.Expr) plan.Expr {
		roots = append(roots, root)
		return root
	})
	search := firstSearch(roots...)
	if search == nil {
		return b.shape(x, c)
	}
	const checks = 4 // captures, each of which repeats the search
	_, nodes := b.left()
	switch {
	case b.Unread:
		return Missing(errUnread)
	case !b.fits(checks, 0) || !plan.Within(search, nodes, plan.MaxDepth-8) || countNodes(search) > nodes/(checks+1):
		return Missing(errFull)
	}
	before := b.Append(plan.Capture{From: search, Guess: true})
	spans := spansOf([]Operand{x})
	for _, span := range spans {
		c.block, c.block.source = span, b.Append(span.capture())
	}
	shape := b.shape(x, c)
	check := plan.Check{sameWords(before, b.Append(plan.Capture{From: search, Guess: true, Fresh: true}))}
	for _, span := range spans {
		check = append(check, [2]plan.Reading{{Capture: c.block.source.Capture}, {Capture: b.Append(span.capture()).Capture}})
	}
	if missing, absent := shape.(plan.Missing); absent {
		return missing
	}
	return plan.Checked{Shape: shape, Check: check}
}

// relyOn notes that the value of the expression is taken from a sequence. A string has no check, as in vector.
func (ev Evaluator) relyOn(s lang.Sequence) {
	if s.Stale == nil || s.Text {
		return
	}
	stale := plan.Expr(plan.Try{X: s.Stale, Else: plan.Const(0)})
	if *ev.stale != nil {
		stale = plan.If(*ev.stale, plan.Const(1), stale)
	}
	*ev.stale = stale
}

// unlessStale is withRecheck for a value that is absent while x.Stale holds. A scalar stays a word, which a handler can use at the hit.
func (b *Builder) unlessStale(x Operand, c context) plan.Shape {
	const share = 8 // of the nodes that are left, since a deep path had better lose its check than its value
	_, nodes := b.left()
	if x.Stale == nil || !plan.Within(x.Stale, nodes/share, plan.MaxDepth-8) {
		return b.withRecheck(x, c)
	}
	if kind := x.Type.Kind; x.View == nil && x.Slice == nil && (kind == types.Int || kind == types.Bool || kind == types.Float) {
		x.Loc = x.Loc.Map(func(e plan.Expr) plan.Expr { return plan.If(x.Stale, plan.Fail(plan.Damaged), e) })
		return b.withRecheck(x, c)
	}
	shape := b.withRecheck(x, c)
	if _, absent := shape.(plan.Missing); absent {
		return shape
	}
	stale, err := b.Add(plan.Capture{From: x.Stale, Guess: true})
	if err != nil {
		return Missing(err)
	}
	return plan.Checked{Shape: shape, Stale: &stale}
}

// vector captures the elements of a library's type that keeps them side by side, between two readings of their address and
// their number. A string has no such check, so that a handler can use it at the hit.
func (b *Builder) vector(s lang.Sequence, c context) (plan.Shape, error) {
	first, inMemory := s.First.Address()
	if !inMemory || s.Text || s.Length == nil || s.Why != nil || c.inList {
		return b.list(s, c)
	}
	const odd = 0x9e3779b97f4a7c15 // which spreads the length over the word
	bounds := plan.Combine(plan.Xor, first, plan.Combine(plan.Mul, s.Length, plan.Const(odd)))
	if !plan.Any(bounds, isLoad) {
		return b.list(s, c)
	}
	before, err := b.Add(plan.Capture{From: c.guard(bounds), Guess: true})
	if err != nil {
		return nil, err
	}
	shape, err := b.list(s, c)
	if err != nil {
		return nil, err
	}
	checked := plan.Checked{Shape: shape}
	if s.Stale != nil {
		stale, err := b.Add(plan.Capture{From: c.guard(s.Stale), Guess: true})
		if err != nil {
			return nil, err
		}
		checked.Stale = &stale
	}
	after, err := b.Add(plan.Capture{From: c.guard(bounds), Guess: true, Fresh: true})
	checked.Check = plan.Check{sameWords(before, after)}
	return checked, err
}

func isLoad(e plan.Expr) bool {
	_, ok := e.(plan.Load)
	return ok
}
