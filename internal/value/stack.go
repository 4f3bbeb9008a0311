package value

import (
	"crypto/sha256"

	"probescript/internal/addr"
)

// Frame is one call on a stack. Its fields are zero where nothing says.
type Frame struct {
	Func, File string
	Line       int
	// Address is the instruction at which the call will go on, in the program or library at the path Target.
	// The calls that are inlined into a function share its address.
	Address addr.Link
	Target  string
}

// StackID is the same for two stacks exactly when they have the same frames, and end for the same reason.
type StackID [sha256.Size]byte
