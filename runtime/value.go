package runtime

import "probescript/internal/value"

// Value is a value of the traced program, or the reason why there is none. Its Kind says which fields it uses.
type Value = value.Value

// The kinds of a Value, with the fields that each uses.
const (
	KindAbsent  = value.KindAbsent  // Why, whose Code is what a script's why() returns
	KindInt     = value.KindInt     // Bits, as an int64
	KindUint    = value.KindUint    // Bits
	KindPointer = value.KindPointer // Bits
	KindFloat   = value.KindFloat   // Bits, as math.Float64bits gives them
	KindBool    = value.KindBool    // Bits, 0 or 1
	KindString  = value.KindString  // Text
	KindEnum    = value.KindEnum    // Text, the enumerator's name, and Bits
	KindStruct  = value.KindStruct  // Members, and Items for the fields of a tuple
	KindList    = value.KindList    // Items
	KindMap     = value.KindMap     // Items, in which each key is followed by its value; see Entries
)
