package capture

import (
	"fmt"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// DescribeContents says what a library's type is shown as, such as "a list of int". It is empty for any other type.
func DescribeContents(t *types.Type) string {
	names := func(parts []Operand) string {
		var all []string
		for _, part := range parts {
			all = append(all, part.Type.String())
		}
		return strings.Join(all, ", ")
	}
	switch view := viewOf(lang.InMemory(t, plan.Reg(0))).(type) {
	case lang.Sequence:
		if view.Text {
			return "a string"
		}
		return fmt.Sprintf("a list of %v", view.Elem)
	case lang.Collection:
		if view.Key != nil {
			return fmt.Sprintf("a map from %v to %v", view.Key.Type, view.Value.Type)
		}
		return fmt.Sprintf("a list of %v", view.Value.Type)
	case lang.Wrapper:
		return view.Inner.Type.String()
	case lang.Variant:
		if view.Optional {
			return names(view.Alternatives) + ", or nil"
		}
		return "one of " + names(view.Alternatives)
	case lang.Tuple:
		return "a list of " + names(view.Items)
	case lang.Pointer:
		return "an address"
	case lang.Dynamic, lang.TraitObject:
		return "a type and a value"
	}
	return ""
}
