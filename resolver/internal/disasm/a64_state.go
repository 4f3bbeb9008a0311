package disasm

import (
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
	"probescript/internal/plan"
)

func (s *State) stepARM64(in Inst) bool {
	w := wordOf(in)
	if a, ok := w.Access(); ok {
		return s.accessARM64(w, a)
	}
	c := s.text.CPU
	switch {
	case in.Flow != Next:
		return false
	case w.IsHint():
		// A signature changes only those bits of the return address that are no part of the address.
		return true
	case w&0xffbffc00 == 0x1e204000, w&0xffe0fc00 == 0x4ea01c00 && w.Rn() == w.Rm(): // fmov and mov, between vectors
		s.setReg(c.Go.FirstFloat+w.Rd(), s.reg(c.Go.FirstFloat+w.Rn()))
		return true
	case w.IsVectorOp() && !w.ToGeneral():
		s.setReg(c.Go.FirstFloat+w.Rd(), unknown)
		s.setReg(c.Flags, unknown)
		return true
	case !w.IsImmediateOp() && !w.IsRegisterOp() && !w.IsVectorOp():
		return false
	}
	value := s.resultARM64(in, w)
	if !w.Bit(31) && !w.IsADR() {
		value = plan.Bits(value, 0, 32, false)
	}
	if w.Writes(w.Rd()) && (w.Rd() != a64.Zero || w.SetsSP()) {
		s.setReg(w.Rd(), value)
	}
	if !w.IsMove() && !w.IsWideMove() && !w.IsADR() && (!w.IsAddImmediate() || w.Bit(29)) {
		s.setReg(c.Flags, unknown)
	}
	return true
}

func (s *State) regOrZero(r arch.Reg) plan.Expr {
	if r == a64.Zero {
		return plan.Const(0)
	}
	return s.reg(r)
}

// resultARM64 returns what a data-processing instruction computes, before that is cut to the width of its register.
func (s *State) resultARM64(in Inst, w a64.Word) plan.Expr {
	sum := [...]plan.Op{plan.Add, plan.Sub}[w.Field(30, 1)]
	switch {
	case w.IsADR():
		return Here(s.text.CPU, s.Start, addressTaken(in))
	case w.IsMove():
		return s.regOrZero(w.Rm())
	case w.IsAddImmediate():
		return plan.Plus(s.reg(w.Rn()), w.Addend())
	case w&0x1fe0fc00 == 0x0b206000: // add or sub of a whole register, to one that may be sp
		return plan.Combine(sum, s.reg(w.Rn()), s.regOrZero(w.Rm()))
	case w&0x1fe00000 == 0x0b000000: // the same, shifted left
		return plan.Combine(sum, s.regOrZero(w.Rn()), plan.Combine(plan.Shl, s.regOrZero(w.Rm()), plan.Const(w.Field(10, 6))))
	case w.IsWideMove():
		shift := 16 * w.Field(21, 2)
		part := plan.Const(w.Field(5, 16)) << shift
		switch w.Field(29, 2) {
		case 0:
			return ^part
		case 2:
			return part
		}
		return plan.Combine(plan.Or, plan.Combine(plan.And, s.regOrZero(w.Rd()), ^(plan.Const(0xffff)<<shift)), part)
	case w.IsLogicalImmediate():
		op := [...]plan.Op{plan.And, plan.Or, plan.Xor, plan.And}[w.Field(29, 2)]
		return plan.Combine(op, s.regOrZero(w.Rn()), plan.Const(w.Mask()))
	case w&0x3f800000 == 0x13000000 && w.Field(16, 6) <= w.Field(10, 6): // sbfm and ubfm that extract: sxtw, uxtb, lsr
		return plan.Bits(s.regOrZero(w.Rn()), w.Field(16, 6), w.Field(10, 6)-w.Field(16, 6)+1, !w.Bit(30))
	}
	return unknown
}

func (s *State) accessARM64(w a64.Word, a a64.Access) bool {
	if a.Indexed {
		return false
	}
	base, size := s.reg(w.Rn()), min(a.Size, 8)
	for i, r := range a.Values {
		at := plan.Plus(base, a.Offset+int64(i*a.Size))
		switch {
		case a.Load && r == a64.Zero:
		case a.Load && a.Signed && w.Bit(22) && len(a.Values) == 1: // into a w register
			s.setReg(r, plan.Bits(plan.Bits(s.load(at, size), 0, 8*size, true), 0, 32, false))
		case a.Load && a.Signed:
			s.setReg(r, plan.Bits(s.load(at, size), 0, 8*size, true))
		case a.Load:
			s.setReg(r, s.load(at, size))
		case !s.store(at, size, s.regOrZero(r)):
			return false
		case a.Size > size: // a plan has only the low half of a vector
			s.store(plan.Plus(at, 8), 8, unknown)
		}
	}
	if a.Step != 0 {
		s.setReg(w.Rn(), plan.Plus(base, a.Step))
	}
	return true
}
