package assemble

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/frame"
	"probescript/resolver/internal/loc"
)

// stack captures $stack.
func (b *builder) stack(*capture.Builder, *frame.Frame) plan.Shape {
	return capture.Missing(loc.Unsupported("stacks are not unwound"))
}
