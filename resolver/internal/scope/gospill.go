package scope

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Before a Go function lets its stack grow, it stores every argument that came in a register, the blank ones too. Their
// slots follow the arguments and the results that are on the stack. That shows what DWARF leaves out.

func (s *goSignature) spills() (*disasm.State, bool) {
	g, err := s.entry.Fn.Graph()
	if err != nil || !s.known {
		return nil, false
	}
	return g.Spills()
}

// beforeSpill locates an argument of which DWARF gives only the slot. The way to morestack stores there the registers in
// which it came, if it came in any.
func (s *goSignature) beforeSpill(t *types.Type, slot plan.Expr) loc.Location {
	run, ok := s.spills()
	switch {
	case !ok:
		return loc.Nowhere(s.doubt())
	case run.Wrote(slot, int(min(t.Size, maxArriving))) == 0:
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
	return loc.Nowhere(s.doubt())
}

// shiftBySpills is stackShift, from where the spills begin and so the results end.
func (s *goSignature) shiftBySpills() (int64, bool) {
	run, ok := s.spills()
	if !ok || !s.measured {
		return 0, false
	}
	c, alone := s.entry.img.CPU, s.layOut(nil)
	word, end := int64(c.WordSize), alone.Size
	const farthest = 1 << 16
	for ; end < s.call.Size+s.missing && run.Wrote(plan.Plus(plan.Reg(c.SP), word+end), 1) == 0; end += word {
		if end > farthest {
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
