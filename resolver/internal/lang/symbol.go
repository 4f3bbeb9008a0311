package lang

import "probescript/internal/plan"

// Symbol is the view of an address that is shown as the function or the global there, as p:sym asks.
type Symbol struct {
	Address Operand
	// LoadedAt, if it is set, finds the dynamic section of the program or library that holds an address at the hit.
	LoadedAt func(address plan.Expr) plan.Expr
}

func (Symbol) view() {}
