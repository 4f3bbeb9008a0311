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
	i := slices.IndexFunc(members, isCountedValue)
	if !ok || i < 0 {
		return nil
	}
	at, why := block.Word()
	if why == nil {
		at = plan.Plus(at, members[i].Bit/8)
	}
	return lang.Pointer{Raw: lang.Computed(types.PointerTo(members[i].Type, x.Type.WordSize), at, why)}
}

// countedSlice recognizes an Rc or an Arc of str or [T]. Its pointer comes with a length, and rustc describes the block's
// last member as the first element.
func countedSlice(x lang.Operand) lang.View {
	text := x.Is("alloc::rc::Rc<str>", "alloc::rc::Rc<str,", "alloc::sync::Arc<str>", "alloc::sync::Arc<str,")
	if !text && !x.Is("alloc::rc::Rc<[", "alloc::sync::Arc<[") {
		return nil
	}
	var r reader
	fat := r.field(x, "ptr", "pointer")
	pointer := r.field(fat, "data_ptr")
	block, length := lang.InMemory(pointer.Type.Elem(), r.word(pointer)), r.word(r.field(fat, "length"))
	members := block.Type.Layout().Members
	i := slices.IndexFunc(members, isCountedValue)
	if r.unknown || i < 0 {
		return nil
	}
	first := block.Field(members[i])
	return lang.Sequence{First: first.Loc, Elem: first.Type, Length: length, Text: text, Why: r.why}
}

func isCountedValue(m types.Member) bool { return m.Name == "value" || m.Name == "data" }
