package lang

// Symbol is the view of an address that is shown as the function or the global there, as p:sym asks.
type Symbol struct{ Address Operand }

func (Symbol) view() {}
