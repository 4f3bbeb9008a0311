package runtime

import "probescript/internal/plan"

// Value is a value of the traced program, or the reason why there is none. Its Kind says which fields it uses.
type Value = plan.Value

// The kinds of a Value, with the fields that each uses.
const (
	KindAbsent  = plan.KindAbsent  // Why, whose Code is what a script's why() returns
	KindInt     = plan.KindInt     // Bits, as an int64
	KindUint    = plan.KindUint    // Bits
	KindPointer = plan.KindPointer // Bits
	KindFloat   = plan.KindFloat   // Bits, as math.Float64bits gives them
	KindBool    = plan.KindBool    // Bits, 0 or 1
	KindString  = plan.KindString  // Text
	KindEnum    = plan.KindEnum    // Text, the enumerator's name, and Bits
	KindStruct  = plan.KindStruct  // Members, and Items for the fields of a tuple
	KindList    = plan.KindList    // Items
)
