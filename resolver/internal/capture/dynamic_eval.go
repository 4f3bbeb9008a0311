package capture

import (
	"errors"

	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/golang"
)

// assert evaluates x.(name).
func (ev Evaluator) assert(x Operand, name string) (Operand, error) {
	if ev.Dynamic == nil {
		return x, errors.New("a type can be asserted only in a probe on a Go program")
	}
	return golang.Assert(ev.Dynamic, x, name, ev.Scope.Type)
}

// goText returns the view of x:text, or nil if x is not of a Go type that has one.
func (ev Evaluator) goText(x Operand) lang.View {
	if ev.Dynamic == nil {
		return nil
	}
	return golang.Text(ev.Dynamic, x)
}
