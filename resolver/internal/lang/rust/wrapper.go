package rust

import "probescript/resolver/internal/lang"

var wrappers = []string{
	"core::cell::Cell<",
	"core::cell::UnsafeCell<",
	"core::num::niche_types::",
	"core::num::nonzero::",
	"core::sync::atomic::Atomic",
	"core::sync::atomic::private::Align",
	"core::time::Nanoseconds",
}

// wrapper recognizes the structs of one field, such as Cell, NonZero and the atomics, that are best shown as that field.
func wrapper(x lang.Operand) lang.View {
	if !x.Is(wrappers...) || len(x.Type.Layout().Members) != 1 {
		return nil
	}
	return lang.Wrapper{Inner: x.Field(x.Type.Layout().Members[0])}
}
