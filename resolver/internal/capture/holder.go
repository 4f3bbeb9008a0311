package capture

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/rust"
	"probescript/resolver/internal/types"
)

// heldBy returns the value inside all the locks, cells and counted pointers of a Rust type such as Arc<Mutex<T>>. It is false if
// x is none of those.
func heldBy(x Operand) (Operand, bool) {
	for i := range types.MaxNesting {
		inner, ok := rust.Deref(referent(x))
		if !ok {
			return referent(x), i > 0
		}
		x = inner
	}
	return x, false
}

// containerIn returns the container that x holds, or else x.
func containerIn(x Operand) Operand {
	inner, ok := heldBy(x)
	if !ok || x.IsSlice() {
		return x
	}
	switch viewOf(inner).(type) {
	case lang.Sequence, lang.Collection, lang.Absent:
		return inner
	}
	if inner.Type.Kind == types.Array {
		return inner
	}
	return x
}
