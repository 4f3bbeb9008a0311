package lang

// Variant is the view of a tagged union, which is shown as the alternative that it holds. All its parts lie within the
// struct's own bytes.
type Variant struct {
	// Index is an integer. It is First for the first of the Alternatives, and counts up from there.
	Index        Operand
	First        uint64
	Alternatives []Operand
	// None is the Index of a variant that holds nothing.
	None uint64
	// Optional says that there is one alternative, for which the variant also stands in an expression.
	Optional bool
}

// Tuple is the view of a struct that is shown as a list of Items, which lie within its own bytes.
type Tuple struct{ Items []Operand }

func (Variant) view() {}
func (Tuple) view()   {}
