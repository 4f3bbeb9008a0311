package capture

import (
	"probescript/internal/plan"
	"probescript/internal/value"
)

// maxUnrolled bounds the captures of a tree's first levels, which every back end pays for. With more, tracefs has no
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
		if _, err := trial.object(root, c); err != nil || len(trial.Captures) > min(maxUnrolled, b.room()) {
			continue
		}
		b.Unread = true // the nodes get no walks of their own
		top, err := b.object(root, c)
		b.Unread = false
		return treeWithTop{walked, top}, err
	}
	return whole, nil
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
