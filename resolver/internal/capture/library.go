package capture

import (
	"fmt"
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/cxx"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/lang/libc"
	"probescript/resolver/internal/lang/rust"
	"probescript/resolver/internal/types"
)

var libraryTypes = slices.Concat(cxx.Types, golang.Types, rust.Types)

// viewOf returns what a library's struct stands for, or nil for any other operand.
func viewOf(x Operand) lang.View {
	if x.View != nil {
		return x.View
	}
	return lang.Recognize(libraryTypes, x)
}

// formatters returns what x:text tries in turn.
func (ev Evaluator) formatters() []lang.Formatter {
	return slices.Concat(libc.Formatters, golang.Formatters(ev.Dynamic), rust.Formatters)
}

// asText evaluates x:text.
func (ev Evaluator) asText(x Operand) (Operand, error) {
	x = referent(x)
	for _, format := range ev.formatters() {
		if x.View = format(x); x.View != nil {
			return x, nil
		}
	}
	return x, fmt.Errorf("%v has no text of its own; capture it without :text", x.Type)
}

// hasIndirectView reports whether a type is a library's struct whose view may lead outside its own bytes.
func hasIndirectView(t *types.Type) bool {
	switch viewOf(lang.InMemory(t, plan.Reg(0))).(type) {
	case nil, lang.Wrapper:
		return false
	}
	return true
}

// unwrapPointer returns the plain pointer inside a smart pointer. It returns any other operand unchanged, with false.
func unwrapPointer(x Operand) (Operand, bool) {
	if p, ok := viewOf(x).(lang.Pointer); ok {
		return p.Raw, true
	}
	return x, false
}
