package rtype

import "probescript/internal/addr"

// PointerType returns the descriptor of the pointer to this type, or 0 if the linker dropped it.
func (d Descriptor) PointerType() addr.Link { return d.pointer }
