package capture

import (
	"fmt"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// castClass converts a class to one of its bases, or a pointer between a class and a base, as C++ does. A base need not
// lie at the start of its class. It is false if the types are not so related.
func castClass(x Operand, t *types.Type) (converted Operand, related bool, err error) {
	object, class := x, t
	byPointer := x.Type.Kind == types.Pointer && t.Kind == types.Pointer
	if byPointer {
		object, class = x.Pointee(), t.Elem()
	}
	up, down := object.Type.BasePaths(class), class.BasePaths(object.Type)
	switch n := len(up) + len(down); {
	case n == 0:
		return x, false, nil
	case n > 1:
		return x, true, fmt.Errorf("%v cannot be converted to %v, since the class has that base more than once; cast to a class between them first", x.Type, t)
	case up != nil:
		for _, base := range up[0] {
			object = object.Field(base)
		}
	default:
		at, inMemory := object.Loc.Address()
		for _, base := range down[0] {
			if base.Via != nil || base.Bit == types.Unknown {
				return x, true, fmt.Errorf("%v cannot be converted to %v, since the base is virtual", x.Type, t)
			}
			if inMemory {
				at = plan.Plus(at, -base.Bit/8)
			}
		}
		if object.Type = class; inMemory {
			object.Loc = loc.Memory(at)
		} else if object.Loc.Gone() == nil {
			object.Loc = loc.Nowhere(errNotInMemory)
		}
	}
	if !byPointer {
		return object, true, nil
	}
	if exact := x.Type.Elem().Exact; exact != "" {
		t = t.PointerToExact(exact)
	}
	word, why := x.Word()
	at, inMemory := object.Loc.Address()
	switch {
	case why != nil:
		return lang.Computed(t, nil, why), true, nil
	case !inMemory:
		return lang.Computed(t, nil, errNotInMemory), true, nil
	}
	return lang.Computed(t, plan.If(word, at, plan.Const(0)), nil), true, nil
}

var errNotInMemory = loc.OptimizedOut("the object is not in memory here")
