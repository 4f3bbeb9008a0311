package code

import (
	"probescript/internal/addr"
	"probescript/internal/cpu"
)

// Mentioned returns the addresses in the file that the function takes or reads.
func (g *Graph) Mentioned() []addr.Link {
	var found []addr.Link
	var pages [32]addr.Link // what adrp last put in each register
	for _, in := range g.Insts {
		at := g.Mentions(in)
		if g.CPU == cpu.ARM64 && len(in.Bytes) == 4 {
			switch w := word32(in.Bytes); {
			case w&0x9f000000 == 0x90000000: // adrp
				pages[w&31] = in.At&^0xfff + scaled(w>>5<<2|w>>29&3, 21, 0x1000)
			case w&0x9f000000 == 0x10000000: // adr
				at = in.At + scaled(w>>5<<2|w>>29&3, 21, 1)
			case pages[w>>5&31] == 0:
			case w&0xffc00000 == 0x91000000: // add
				at = pages[w>>5&31] + addr.Link(w>>10&0xfff)
			case w&0xffc00000 == 0xf9400000: // ldr
				at = pages[w>>5&31] + addr.Link(w>>10&0xfff*8)
			}
		}
		if at != 0 {
			found = append(found, at)
		}
	}
	return found
}
