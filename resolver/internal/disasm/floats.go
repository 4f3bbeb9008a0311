package disasm

import (
	"slices"

	"probescript/internal/arch"
)

// Flags that DWARF does not record change how floats are stored and passed. The instructions give them away.

// UsesVectors reports whether the function has an instruction on the vector registers, which hold floats.
func (g *Graph) UsesVectors() bool {
	return slices.ContainsFunc(g.Insts, func(in Inst) bool {
		if g.CPU == arch.ARM64 { // the groups "SIMD and floating-point", and the loads and stores with V set
			return len(in.Bytes) == 4 && word32(in.Bytes)>>26&3 == 3
		}
		if !g.isX86() || in.Nop {
			return false
		}
		h := g.head(in)
		if h.Table == 0 {
			return false
		}
		x, ok := g.operands(in, h)
		return ok && slices.ContainsFunc(x.Args[:], isVectorRegister) || h.Vector && h.Table == 1
	})
}

// UsesExtended reports whether the function loads or stores an 80-bit float of the x87.
func (g *Graph) UsesExtended() bool {
	const opcode, load, store = 0xdb, 5, 7
	return g.isX86() && slices.ContainsFunc(g.Insts, func(in Inst) bool {
		h := g.head(in)
		return !h.Vector && h.op() == opcode && h.hasMemory() && (h.Reg == load || h.Reg == store)
	})
}
