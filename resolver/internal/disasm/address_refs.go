package disasm

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
)

// Mentioned returns the addresses in the file that the function takes or reads.
func (g *Graph) Mentioned() []addr.Link {
	if g.CPU == arch.ARM64 {
		return g.origins().mentioned()
	}
	var found []addr.Link
	for _, in := range g.Insts {
		if at := g.Mentions(in); at != 0 {
			found = append(found, at)
		}
	}
	return found
}
