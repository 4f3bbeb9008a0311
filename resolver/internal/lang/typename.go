package lang

// TypeName is the view of $type(x): the name of the type that Of has at the hit.
type TypeName struct{ Of Operand }

func (TypeName) view() {}
