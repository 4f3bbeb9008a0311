package rust

import (
	"cmp"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// traitObject recognizes &dyn Trait, and a Box, an Rc or an Arc of dyn Trait. rustc describes the pointer in each as a struct
// of a pointer and a vtable. A table begins with the destructor, the size and the alignment of the value's type.
func traitObject(x lang.Operand) lang.View {
	counted := x.Is("alloc::rc::Rc<", "alloc::sync::Arc<")
	if x.Type.Lang != types.Rust || !counted && !x.Is("&", "alloc::boxed::Box<") {
		return nil
	}
	borrowed := x.Is("&")
	if counted {
		if x, counted = x.Find("pointer", types.Struct); !counted {
			return nil
		}
	}
	members := x.Type.Layout().Members
	if len(members) != 2 || members[0].Name != "pointer" || members[1].Name != "vtable" {
		return nil
	}
	unsized := types.Member{Type: members[0].Type.Elem()}
	if block := unsized.Type.Layout().Members; counted && len(block) > 0 {
		unsized = block[len(block)-1]
	}
	trait, isDyn := strings.CutPrefix(strings.TrimPrefix(unsized.Type.Tag, "("), "dyn ")
	if !isDyn {
		return nil
	}
	data, dataWhy := x.Field(members[0]).Word()
	vtable, vtableWhy := x.Field(members[1]).Word()
	if why := cmp.Or(vtableWhy, dataWhy); why != nil {
		return lang.Absent{Why: why}
	}
	if counted { // the value follows the counts, at its own alignment
		word := x.Type.WordSize
		mask := plan.Plus(plan.Load{Addr: plan.Plus(vtable, 2*int64(word)), Size: uint8(word)}, -1)
		data = plan.Combine(plan.Add, data, plan.Plus(plan.Combine(plan.Or, mask, plan.Const(unsized.Bit/8-1)), 1))
	}
	return lang.TraitObject{Vtable: vtable, Data: data, Trait: trait[:strings.IndexAny(trait+" ", "< ")], Borrowed: borrowed}
}
