package scope

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// spills returns the instructions that store the argument registers before the call of runtime.morestack.
func (s *goSignature) spills() (*disasm.State, bool) {
	g, err := s.entry.Fn.Graph()
	if err != nil || !s.known {
		return nil, false
	}
	return g.Spills()
}

// beforeSpill locates an argument for which the debug information gives only a stack slot.
//
// Heuristic: morestack spills. Before a Go function lets its stack grow, it stores every argument that came in a
// register, the blank ones too. The registers that it stores in a parameter's slot are those in which the parameter
// arrives. If it stores none there, the parameter was passed in the slot.
func (s *goSignature) beforeSpill(t *types.Type, slot plan.Expr) loc.Location {
	run, ok := s.spills()
	switch {
	case !ok:
		return loc.Nowhere(s.errUnlocated())
	case run.Wrote(slot, int(min(t.Size, maxTrackedSize))) == 0:
		return loc.Memory(slot)
	}
	var registers loc.Location
	for _, part := range abi.GoParts(t) {
		value, _ := run.Stored(plan.Plus(slot, part.Bit/8), int(part.Type.Size))
		if narrowed, ok := value.(plan.Extract); ok && narrowed.Shift == 0 {
			value = narrowed.X
		}
		registers.Pieces = append(registers.Pieces, loc.Piece{Value: value})
	}
	if l, ok := abi.GoRegisters(s.entry.img.CPU, t, registers); ok {
		return l
	}
	return loc.Nowhere(s.errUnlocated())
}

// shiftBySpills is stackShift for a function whose results are not described. The spill slots follow the results on the
// stack, so the first spill shows where the results end.
func (s *goSignature) shiftBySpills() (int64, bool) {
	run, ok := s.spills()
	if !ok || !s.measured {
		return 0, false
	}
	c, alone := s.entry.img.CPU, s.layOut(nil)
	word, end := int64(c.WordSize), alone.Size
	const maxSearched = 1 << 16
	for ; end < s.call.Size+s.missing && run.Wrote(plan.Plus(plan.Reg(c.SP), word+end), 1) == 0; end += word {
		if end > maxSearched {
			return 0, false
		}
	}
	for i, l := range alone.Out {
		if first, onStack := l.Address(); onStack {
			implied, _ := s.call.Out[i].Address()
			_, from := plan.SplitOffset(implied)
			_, to := plan.SplitOffset(first)
			return to + end - alone.Size - from, true
		}
	}
	return 0, false
}
