package disasm

import (
	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
)

// IsASanCode reports whether instruction i is x86-64 code with which AddressSanitizer maintains a frame. That is a
// store to shadow memory, or a part of the epilogue, which begins by marking the frame as retired.
func (g *Graph) IsASanCode(i int) bool {
	if g.asanCode == nil {
		g.asanCode = g.findASanCode()
	}
	return g.asanCode[i]
}

func (g *Graph) findASanCode() map[int]bool {
	const shadowOffset, retiredFrameMagic = 0x7fff8000, 0x45e0360e
	found := map[int]bool{}
	var epilogue []int
	for i, in := range g.Insts {
		if g.CPU != arch.AMD64 || len(in.Bytes) < 7 {
			continue
		}
		x, ok := g.x86(in)
		if to, stores := x.Args[0].(x86asm.Mem); ok && stores && x.Args[1] == x86asm.Imm(retiredFrameMagic) {
			epilogue = append(epilogue, i)
		} else if ok && stores && int32(to.Disp) >= shadowOffset {
			found[i] = true
		}
	}
	seen := map[int]bool{}
	for ; len(epilogue) > 0; epilogue = epilogue[1:] {
		if i := epilogue[0]; !seen[i] {
			seen[i], found[i], epilogue = true, true, append(epilogue, g.Successors(i)...)
		}
	}
	return found
}
