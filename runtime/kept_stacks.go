package runtime

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/runtime/internal/backend"
)

// keptStacks names the stacks that the items of a store hold. That cannot wait until the store is recalled, since their
// processes' mappings may be forgotten by then.
type keptStacks struct {
	table   *table
	backend *lockedBackend

	// store is nil unless the back end has one.
	store *plan.Store
	// distinct are its stacks. One that is copied has a new number at each hit.
	distinct map[value.StackID]*value.Value
}

// name enters in the store the stacks that the back end has numbered so far.
func (k *keptStacks) name() {
	if k.store == nil {
		return
	}
	var records []backend.KeptStack
	using(k.backend, func(t backend.Tallier) { records = t.KeptStacks() })
	for _, kept := range records {
		e := &Event{PID: kept.PID, hit: kept.Time, point: k.table.points[kept.Point], data: kept.Data}
		if missing := kept.Number + 1 - len(k.store.Stacks); missing > 0 {
			k.store.Stacks = append(k.store.Stacks, make([]*value.Value, missing)...)
		}
		for _, f := range e.point.Fields {
			if shape, ok := f.Shape.(*plan.Backtrace); ok {
				k.store.Stacks[kept.Number] = k.intern(shape.Decode(e.record()))
				break
			}
		}
	}
}

func (k *keptStacks) intern(stack value.Value) *value.Value {
	if stack.Stack == nil { // it could not be read, and says why
		return new(stack)
	}
	if k.distinct == nil {
		k.distinct = map[value.StackID]*value.Value{}
	}
	if k.distinct[*stack.Stack] == nil {
		k.distinct[*stack.Stack] = new(stack)
	}
	return k.distinct[*stack.Stack]
}

// close is for a store that has been recalled.
func (k *keptStacks) close() {
	k.name()
	k.store, k.distinct = nil, nil
}
