package capture

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/loc"
)

// interfaceTypeName captures $type(x) of the Go interface x, whose view is d.
func (b *Builder) interfaceTypeName(x Operand, d lang.Dynamic, c context) (plan.Shape, error) {
	known := b.Dynamic
	if known == nil {
		return nil, loc.Unsupported("the layout of %v is not known", x.Type)
	}
	tag, err := b.Add(plan.Capture{From: c.guard(golang.Identify(known, d))})
	return plan.Choice{Tag: tag, Case: func(tag uint64) plan.Shape { return plan.Known(golang.NameOf(known, golang.TypeID(tag))) }}, err
}
