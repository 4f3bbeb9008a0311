package golang

import (
	"reflect"

	"probescript/resolver/internal/lang"
)

// goString recognizes a string.
func goString(x lang.Operand) lang.View {
	if x.Type.GoKind != reflect.String {
		return nil
	}
	return lang.Text(x, "str", "len", nil)
}
