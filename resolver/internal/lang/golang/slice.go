package golang

import (
	"reflect"

	"probescript/resolver/internal/lang"
)

// slice recognizes a slice.
func slice(x lang.Operand) lang.View {
	if x.Type.GoKind != reflect.Slice {
		return nil
	}
	return lang.List(x, "array", "len", nil)
}
