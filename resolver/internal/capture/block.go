package capture

import "probescript/internal/plan"

// inOneBlock captures the bytes of a struct in memory, unless the context's block holds them. It returns the context for its
// members, and that capture, which is nil if there is none.
func (b *Builder) inOneBlock(x Operand, c context) (context, *plan.CaptureRef) {
	at, inMemory := x.Loc.Address()
	if !inMemory || x.Type.Size <= 0 {
		return c, nil
	}
	if source, held := c.block.find(x.Loc, 8*x.Type.Size); held {
		return c, &source
	}
	size := min(x.Type.Size, maxBlock)
	source, err := b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: plan.Const(size), Max: int(size)})
	if err != nil {
		return c, nil
	}
	c.block = block{source, at, size}
	return c, &source
}
