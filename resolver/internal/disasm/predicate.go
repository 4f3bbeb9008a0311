package disasm

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Predicate is the condition under which an instruction of 32-bit ARM has any effect: one more than its code, or 0 if
// it has none. A branch with a condition of its own has none, and an IT instruction has the first of its block.
type Predicate uint8

// Holds returns it as an expression, which is nil if there is none.
func (p Predicate) Holds() plan.Expr {
	if p == 0 {
		return nil
	}
	return armCondition(arch.ARM, uint32(p-1))
}

// predicate gives the instructions their predicates, and lets control go on past those that an IT block may skip.
func (g *Graph) predicate() {
	var it uint8 // ITSTATE: the condition in the high half, and the mask of the rest of the block in the low half
	for i := range g.Insts {
		in, condition := &g.Insts[i], uint8(always)
		switch h, mode := in.Bytes, g.Mode(in.At); {
		case mode == ModeNative && in.Flow != Branch:
			condition = h[3] >> 4
		case mode != ModeThumb:
		case it&15 != 0:
			condition, it = it>>4, it&0xe0|it<<1&0x1f
		case h[1] == 0xbf && h[0]&15 != 0:
			condition, it = h[0]>>4, h[0]
		}
		if condition >= always {
			continue
		}
		switch in.Predicate = Predicate(condition + 1); {
		case in.Flow == Jump && in.Target != 0:
			in.Flow = Branch
		case in.Flow == Jump, in.Flow == Return:
			in.Flow = Next
		}
	}
}
