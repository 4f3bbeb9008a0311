package runtime

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/runtime/internal/backend"
)

// keptStacks names the stacks that the items of a store hold. That cannot wait until the store is recalled, since their
// processes' mappings may be forgotten by then.
type keptStacks struct {
	// store is nil unless the back end has one, and sharers are the points whose handlers use it. A hit may outlast its point.
	store   *plan.Store
	sharers map[backend.PointID]*point
	// unnamed have been fetched.
	unnamed []backend.KeptStack
	// distinct are the store's stacks. One that is copied has a new number at each hit.
	distinct map[value.StackID]*value.Value
}

// expect notes a point whose handler shares the store.
func (k *keptStacks) expect(pt *point, store *plan.Store) {
	if k.store == nil {
		*k = keptStacks{store: store, sharers: map[backend.PointID]*point{}, distinct: map[value.StackID]*value.Value{}}
	}
	k.sharers[pt.ID] = pt
}

// fetch takes the records for all the numbers that the back end has handed over. That must have stayed locked since it did, or
// it might have been halted.
func (k *keptStacks) fetch(t backend.Tallier) {
	if k.store != nil {
		k.unnamed = t.KeptStacks()
	}
}

// name enters those in the store. The back end must not be locked.
func (k *keptStacks) name() {
	records := k.unnamed
	k.unnamed = nil
	for _, kept := range records {
		e := &Event{PID: kept.PID, hit: kept.Time, point: k.sharers[kept.Point], data: kept.Data}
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
	if k.distinct[*stack.Stack] == nil {
		k.distinct[*stack.Stack] = new(stack)
	}
	return k.distinct[*stack.Stack]
}

// close is for a store that has been recalled.
func (k *keptStacks) close() {
	k.name()
	*k = keptStacks{}
}
