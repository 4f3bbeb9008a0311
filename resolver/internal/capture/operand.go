package capture

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// Operand is a value of the traced program: its type and its location.
type Operand = lang.Operand

// referent follows references until it reaches an operand that is not one.
func referent(x Operand) Operand {
	for i := 0; x.Type.Kind == types.Reference && i < types.MaxNesting; i++ {
		x = x.Pointee()
	}
	return x
}
