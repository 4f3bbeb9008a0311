package capture

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// DynamicTypes is what a Go program's file says of the types in its interfaces.
type DynamicTypes = golang.Program

// The limits of speculative capture.
const (
	// speculativeBytes is how much is copied from where the data word points.
	speculativeBytes = 64
	// maxWrapped is how many dynamic values inside one another are captured below the outermost without a loop.
	maxWrapped = 2
)

// dynamic captures a value whose type is known only at the hit, as the name of that type and the value.
func (b *Builder) dynamic(d lang.Dynamic, c context) (plan.Shape, error) {
	tag, inside, err := b.speculate(d, c)
	if err != nil && b.frozen {
		return uncovered(d, c), nil
	}
	if err != nil {
		return nil, err
	}
	frozen := b.freeze()
	choice := tag.choice(func(name string, t *types.Type, direct bool) plan.Shape {
		return frozen.concrete(d, name, t, direct, inside)
	})
	if d.Chain == nil || c.wrapped > 0 || c.inList || c.followed >= maxFollowed {
		return choice, nil
	}
	return b.withChain(choice, d, c), nil
}

// speculate captures the value's type, and whatever the value is
// likely to need. It returns the context in which to decode the value.
//
// Heuristic: speculative capture. Go's compiler gives an interface no static type for what it holds, and a plan is
// fixed before the first hit. So the plan copies the first bytes behind the data word, and what the view lists as
// likely. When an event is decoded, the real type is laid over those captures, and any part that they do not cover is
// unsupported.
func (b *Builder) speculate(d lang.Dynamic, c context) (tag typeTag, inside context, err error) {
	tag, err = b.typeTag(d, c)
	if err != nil {
		return tag, c, err
	}
	c.when = plan.Both(c.when, d.NonNil)
	c.holder = b.shape(d.Data, c)
	pointer, why := d.Data.Word()
	if why != nil || c.followed >= maxFollowed {
		return tag, c, nil
	}
	defer func(was bool) { b.speculating = was }(b.speculating)
	b.speculating = true
	at := plan.NonNull{X: pointer}
	if source, err := b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: readableLength(pointer), Max: speculativeBytes}); err == nil {
		c.block = block{source, at, speculativeBytes}
	}
	c.wrapped++
	for _, likely := range d.Likely(at) { // one that finds no room is left out
		switch likely := likely.(type) {
		case lang.Sequence:
			text, _ := likely.First.Address()
			_, _ = b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(text), Len: likely.Length, Max: b.Limits.MaxString})
		case lang.Dynamic:
			if c.wrapped <= maxWrapped && !c.inList && !b.frozen {
				_, _, _ = b.speculate(likely, c)
			}
		}
	}
	return tag, c, nil
}

// readableLength returns speculativeBytes, or the rest of the page if the next page is not mapped.
func readableLength(at plan.Expr) plan.Expr {
	const page = 4096
	last := plan.Load{Addr: plan.Plus(at, speculativeBytes-1), Size: 1}
	left := plan.Combine(plan.Sub, plan.Const(page), plan.Bits(at, 0, 12, false))
	return plan.Try{X: plan.If(last, plan.Const(speculativeBytes), plan.Const(speculativeBytes)), Else: left}
}

// concrete returns the shape of a dynamic value once its type is known.
func (b *Builder) concrete(d lang.Dynamic, name string, t *types.Type, direct bool, c context) plan.Shape {
	b.shapes = 0
	var shape plan.Shape = Missing(loc.Unsupported("the debug information does not describe %s", name))
	if t != nil {
		shape = b.shape(d.Value(name, t, direct), c)
	}
	return plan.Struct{Fields: []plan.Field{{Name: "type", Shape: plan.Known{Kind: value.KindString, Text: name}}, {Name: "value", Shape: shape}}}
}
