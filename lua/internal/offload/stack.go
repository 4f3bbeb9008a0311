package offload

import (
	"probescript/internal/plan"
	"probescript/internal/value"
)

// keyByStack makes a stack part of the key. The hits then come with that as their Stack.
func (t *tallyBuilder) keyByStack(f field, shape *plan.Backtrace) keyPart {
	key, ok := shape.Key(t.Point.Plan)
	if !ok {
		t.refuse("e.%s is unwound outside the kernel here", f.name)
	}
	t.word(key)
	return func(hits *plan.Tallied) value.Value { return hits.Stack }
}

// takeStack takes the hit's stack, once.
func (p *path) takeStack(shape *plan.Backtrace) plan.Var {
	if p.stack == nil {
		if p.held != nil {
			p.underHold.stack = shape
		}
		var key plan.Expr = plan.Fail(plan.Unsupported)
		if unwound, ok := shape.Key(p.Point.Plan); ok {
			key = unwound
		}
		p.stack = step(p, &plan.TakeStack{Key: key, Captures: shape.CapturesIn(p.Point.Plan), Into: p.reserve(2)})
		p.at = &p.stack.Then
	}
	return p.stack.Into
}

// keepStack returns the hit's stack as an item of the store.
func (p *path) keepStack(shape *plan.Backtrace) stored {
	number := p.takeStack(shape)
	if !p.stackKept {
		p.at, p.stackKept = &step(p, &plan.KeepStack{Taken: number}).Then, true
	}
	return stored{plan.Const(tagStack), number}
}

// keptStackPart makes a stack from a table part of the key.
func (t *tallyBuilder) keptStackPart(c compound) keyPart {
	t.require(plan.Combine(plan.Eq, c.tag, plan.Const(tagStack)))
	number, store := t.word(c.word), &t.store.Plan
	return func(hits *plan.Tallied) value.Value { return *store.Stacks[number(hits.Key)] }
}
