package disasm

import (
	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/addr"
)

// hoistedTable returns the targets in the jump table that instruction i reads through a register, where its address
// was taken before a loop: the table that was last put in that register, further up.
func (g *Graph) hoistedTable(i int, mentions []addr.Link, tables map[addr.Link][]int) []int {
	load, ok := g.x86(g.Insts[i])
	if !ok || load.Op != x86asm.MOVSXD {
		return nil
	}
	entry, ok := load.Args[1].(x86asm.Mem)
	for ; ok && entry.Scale == 4 && i >= 0; i-- {
		if targets := tables[mentions[i]]; targets != nil {
			if lea, _ := g.x86(g.Insts[i]); lea.Op == x86asm.LEA && lea.Args[0] == entry.Base {
				return targets
			}
		}
	}
	return nil
}
