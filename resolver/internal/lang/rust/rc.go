package rust

import (
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// rc recognizes Rc<T> and Arc<T> of a sized type. Each points to a block that holds the reference counts and then the
// value, and its view points to the value.
func rc(x lang.Operand) lang.View {
	if !x.Is("alloc::rc::Rc<", "alloc::sync::Arc<") {
		return nil
	}
	block, ok := thinPointer(x)
	members := block.Type.Elem().Layout().Members
	i := slices.IndexFunc(members, func(m types.Member) bool { return m.Name == "value" || m.Name == "data" })
	if !ok || i < 0 {
		return nil
	}
	at, why := block.Word()
	if why == nil {
		at = plan.Plus(at, members[i].Bit/8)
	}
	return lang.Pointer{Raw: lang.Computed(types.PointerTo(members[i].Type, x.Type.WordSize), at, why)}
}
