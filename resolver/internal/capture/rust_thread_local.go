package capture

import (
	"cmp"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// RustThreadLocal returns the value in the storage that thread_local! declares. One that is initialized on first use has
// the fault Absent until then, and after it has been dropped.
//
// Heuristic: the storage of thread_local!. A constant that needs no drop is stored as it is. Rust 1.70 keeps any other
// constant so too, and a lazy value in an Option. Rust 1.95 and 1.96 keep the value beside a state.
func RustThreadLocal(storage Operand) Operand {
	const native = "std::sys::thread_local::native::"
	if !storage.Is("std::sys::", "std::thread::local::") {
		return storage
	}
	var x Operand
	var ok bool
	switch {
	case storage.Is("std::sys::common::thread_local::fast_local::fast::Key<"):
		if x, ok = storage.Find("inner", types.Struct); ok {
			x, ok = variantOf(innermost(x), "Some")
		}
	case storage.Is(native + "lazy::Storage<"):
		x, ok = stored(storage, "value")
		x.Loc = whileAlive(storage, x.Loc)
	case storage.Is(native + "eager::Storage<"):
		x, ok = stored(storage, "val")
	}
	if !ok {
		return lang.Computed(storage.Type, nil, loc.Unsupported("the layout of %v is not known", storage.Type))
	}
	return x
}

// innermost looks through structs of one member, such as Cell, until it reaches an enum or any other type.
func innermost(x Operand) Operand {
	for i := 0; i < types.MaxNesting && len(x.Type.Layout().Variants) == 0 && len(x.Type.Fields()) == 1; i++ {
		x = x.Field(x.Type.Fields()[0])
	}
	return x
}

// stored returns a member that wraps the storage's first type argument and nothing else, as that type.
func stored(storage Operand, member string) (Operand, bool) {
	m, ok := storage.Type.Field(member)
	params := storage.Type.Layout().Params
	if !ok || len(params) == 0 || params[0].Size != m.Type.Size {
		return storage, false
	}
	return Operand{Type: params[0], Loc: storage.Field(m).Loc}, true
}

// whileAlive returns a location that has the fault Absent unless the storage's state is Alive.
func whileAlive(storage Operand, l loc.Location) loc.Location {
	state, _ := storage.Find("state", types.Struct)
	alive, ok := variantOf(innermost(state), "Alive")
	test, why := alive.Word()
	if !ok || why != nil {
		return loc.Nowhere(cmp.Or[error](l.Gone(), loc.Unsupported("the layout of %v is not known", storage.Type)))
	}
	return l.Map(func(e plan.Expr) plan.Expr { return plan.If(plan.Not(test), e, plan.Fail(plan.Absent)) })
}
