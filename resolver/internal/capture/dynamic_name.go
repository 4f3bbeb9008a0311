package capture

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
)

// interfaceTypeName captures $type(x) of the Go interface x, whose view is d.
func (b *Builder) interfaceTypeName(x Operand, d lang.Dynamic, c context) (plan.Shape, error) {
	known := b.Dynamic
	if known == nil {
		return nil, loc.Unsupported("the layout of %v is not known", x.Type)
	}
	tag, err := b.Add(plan.Capture{From: c.guard(plan.If(d.NonNil, known.Link(d.Descriptor), plan.Const(0)))})
	return plan.Choice{Tag: tag, Case: func(tag uint64) plan.Shape {
		if tag == 0 {
			return plan.Missing{Code: value.CodeNull, Sentence: "it is a nil interface"}
		}
		known.Lock()
		defer known.Unlock()
		if name, _, _ := known.TypeAt(addr.Link(tag)); name != "" {
			return plan.Known{Kind: value.KindString, Text: name}
		}
		return plan.Missing{Code: value.CodeUnsupported, Sentence: "its type was made at run time, or is described in a way that is not known"}
	}}, err
}
