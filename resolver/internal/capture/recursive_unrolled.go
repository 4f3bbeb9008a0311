package capture

import (
	"probescript/internal/plan"
	"probescript/internal/value"
)

// maxUnrolled bounds the places that a tree's first levels read, which every back end pays for. With more, tracefs has no
// room left to verify the zeros in them, and loses even the upper levels.
const maxUnrolled = 14

// treeOrTop captures a tree by a walk, and its first levels for a back end that has no loops.
func (b *Builder) treeOrTop(root Operand, c context) (plan.Shape, error) {
	whole, err := b.tree(root, c)
	walked, isWalk := whole.(treeShape)
	if err != nil || !isWalk || b.nesting > 0 {
		return whole, err
	}
	for c.unrolled = true; c.followed <= maxFollowed; c.followed++ {
		trial := &Builder{CPU: b.CPU, Limits: b.Limits, Vtables: b.Vtables, Unread: true}
		if _, err := trial.object(root, c); err != nil || len(trial.Captures) > b.room() || countPlaces(trial.Captures) > maxUnrolled {
			continue
		}
		b.Unread = true // the nodes get no walks of their own
		top, err := b.object(root, c)
		b.Unread = false
		return treeWithTop{walked, top}, err
	}
	return whole, nil
}

// countPlaces counts some captures without their guards. The variants of an enum mostly have their links in the same places.
func countPlaces(captures []plan.Capture) int {
	places := map[plan.Expr]bool{}
	for _, c := range captures {
		if guarded, ok := c.From.(plan.Select); ok && guarded.Else == plan.Expr(plan.Fail(plan.Unset)) {
			c.From = guarded.Then
		}
		places[c.From] = true
	}
	return len(places)
}

// treeWithTop is a tree, or else its first levels.
type treeWithTop struct {
	whole treeShape
	top   plan.Shape
}

func (t treeWithTop) Decode(r plan.Record) value.Value {
	if r.Fault(t.whole.nodes.Capture) == plan.Unsupported {
		return t.top.Decode(r)
	}
	return t.whole.Decode(r)
}
