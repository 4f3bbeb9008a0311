package offload

import "probescript/internal/plan"

// keyByStack makes a stack part of the key. The hits then come with that as their Stack.
func (t *tallyBuilder) keyByStack(f field, shape *plan.Backtrace) {
	key, ok := shape.Key(t.Point.Plan)
	if !ok {
		t.refuse("e.%s is unwound outside the kernel here", f.name)
	}
	t.word(key)
}
