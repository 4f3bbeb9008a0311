package planner

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
)

// prologue describes the way from a function's first instruction to the anchor after its prologue, or returns nil.
func (b *builder) prologue(after sites.Anchor) *plan.Prologue {
	before, errBefore := scope.New(b.Position).Key()
	key, errAfter := scope.New(after.Position).Key()
	first := newBuilder(b.Anchor, b.Request)
	if errBefore != nil || errAfter != nil || first.add(first.pointOf(b.Anchor, &plan.Plan{Captures: []plan.Capture{{From: before}}})) != nil || len(first.Points) > 1 {
		return nil
	}
	return &plan.Prologue{First: first.Points[0], KeyAfter: key}
}
