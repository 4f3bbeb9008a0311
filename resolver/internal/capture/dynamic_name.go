package capture

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// interfaceTypeName captures $type(x) of the Go interface x, whose view is d.
func (b *Builder) interfaceTypeName(x Operand, d lang.Dynamic, c context) (plan.Shape, error) {
	if b.Dynamic == nil {
		return nil, loc.Unsupported("the layout of %v is not known", x.Type)
	}
	tag, err := b.typeTag(d, c)
	return tag.choice(func(name string, _ *types.Type, _ bool) plan.Shape {
		return plan.Known{Kind: value.KindString, Text: name}
	}), err
}
