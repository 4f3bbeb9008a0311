package golang

import (
	"reflect"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// channel recognizes a channel, which is shown as its address. Its length is the number of elements in its buffer.
//
// The len of a timer's channel is 0 or that number, according to a GODEBUG setting, so it is known only where the two agree.
func channel(x lang.Operand) lang.View {
	if x.Type.GoKind != reflect.Chan {
		return nil
	}
	pointer, why := x.Word()
	if why != nil {
		return lang.Absent{Why: why}
	}
	view := lang.Pointer{Raw: x}
	if c, ok := words(x.Pointee(), "qcount"); ok {
		view.Length = c["qcount"]
		if t, ok := words(x.Pointee(), "timer"); ok {
			view.Length = plan.If(plan.Both(t["timer"], view.Length), plan.Fail(plan.Unsupported), view.Length)
		}
		view.Length = plan.If(pointer, view.Length, plan.Const(0))
	}
	return view
}
