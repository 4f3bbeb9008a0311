package capture

import (
	"errors"

	"probescript/resolver/internal/lang/golang"
)

// assert evaluates x.(name).
func (ev Evaluator) assert(x Operand, name string) (Operand, error) {
	if ev.Dynamic == nil {
		return x, errors.New("a type can be asserted only in a probe on a Go program")
	}
	return golang.Assert(ev.Dynamic, x, name, ev.Scope.Type)
}
