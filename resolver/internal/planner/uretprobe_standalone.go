package planner

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
)

// BuildKernelReturn returns a site that consists of the kernel's return probe alone: one point, at the entry, whose
// plan runs as the call returns. Values from the entry are missing from it.
func BuildKernelReturn(entry sites.Anchor, r Request) (Site, error) {
	if entry.Fn.IsGo() {
		return Site{}, refuse("the kernel's return probe would crash a Go program, whose stacks move; use probe(), which does not need it")
	}
	if entry.Future != nil {
		return Site{}, refuse("the kernel's return probe would see each poll of an async fn; use probe(), which sees it complete")
	}
	b := newBuilder(entry, r)
	scope := &returnScope{Frame: scope.New(b.Position)}
	v := b.newValues(scope.Frame)
	if err := b.collect(v, scope.Frame, scope.Frame, isAtEntry); err != nil {
		return Site{}, err
	}
	if err := b.withoutEntry(v, scope.Frame, scope); err != nil {
		return Site{}, err
	}
	if len(entry.Start.Skip) > 0 || entry.ChosenIn != 0 {
		b.Warnings = append(b.Warnings, entry.Func+" is also entered by a loop or under another name, and the kernel's return probe counts those too")
	}
	point := b.point(b.img, b.At, b.Rank, &plan.Plan{Emit: true, Captures: v.Captures})
	point.Fields = v.fields
	b.Exact, b.Start.Skip, b.Why = true, nil, "the entry, at which the kernel replaces the return address"
	err := b.add(point)
	return b.Site, err
}

// withoutEntry marks the values so far, which belong to the entry, as missing, and adds those of the return.
func (b *builder) withoutEntry(v *values, f variables, scope capture.Scope) error {
	for i := range v.fields {
		v.fields[i].Shape = plan.Missing{Code: value.CodeUnsupported, Sentence: "it belongs to the entry, and the kernel's return probe keeps nothing from there"}
	}
	if err := b.collect(v, f, scope, isAtReturn); err != nil {
		return err
	}
	if x, err := scope.Special("retval"); err == nil && !v.has("retval") {
		b.field(v, "retval", x, nil)
	}
	return nil
}
