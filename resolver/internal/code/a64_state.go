package code

import (
	"math/bits"

	"probescript/internal/cpu"
	"probescript/internal/plan"
)

func (s *State) stepARM64(in Inst) bool {
	w := wordOf(in)
	if a, ok := w.access(); ok {
		return s.accessARM64(w, a)
	}
	c := s.text.CPU
	switch {
	case in.Flow != Next:
		return false
	case w.isHint():
		// A signature changes only those bits of the return address that are no part of the address.
		return true
	case w&0xffbffc00 == 0x1e204000, w&0xffe0fc00 == 0x4ea01c00 && w.rn() == w.rm(): // fmov and mov, between vectors
		s.setReg(c.Go.FirstFloat+w.rd(), s.reg(c.Go.FirstFloat+w.rn()))
		return true
	case w.isVectorOp() && !w.toGeneral():
		s.setReg(c.Go.FirstFloat+w.rd(), unknown)
		s.setReg(c.Flags, unknown)
		return true
	case !w.isImmediateOp() && !w.isRegisterOp() && !w.isVectorOp():
		return false
	}
	value := s.resultARM64(in, w)
	if !w.bit(31) && !w.isADR() {
		value = plan.Bits(value, 0, 32, false)
	}
	if w.writes(w.rd()) && (w.rd() != zeroARM64 || w.setsSP()) {
		s.setReg(w.rd(), value)
	}
	if !w.isMove() && !w.isWideMove() && !w.isADR() && (!w.isAddImmediate() || w.bit(29)) {
		s.setReg(c.Flags, unknown)
	}
	return true
}

func (w a64) isLogicalImmediate() bool { return w&0x1f800000 == 0x12000000 }

func (s *State) regOrZero(r cpu.Reg) plan.Expr {
	if r == zeroARM64 {
		return plan.Const(0)
	}
	return s.reg(r)
}

// resultARM64 returns what a data-processing instruction computes, before that is cut to the width of its register.
func (s *State) resultARM64(in Inst, w a64) plan.Expr {
	sum := [...]plan.Op{plan.Add, plan.Sub}[w.field(30, 1)]
	switch {
	case w.isADR():
		return Here(s.text.CPU, s.Start, w.relative(in.At))
	case w.isMove():
		return s.regOrZero(w.rm())
	case w.isAddImmediate():
		return plan.Plus(s.reg(w.rn()), w.addend())
	case w&0x1fe0fc00 == 0x0b206000: // add or sub of a whole register, to one that may be sp
		return plan.Combine(sum, s.reg(w.rn()), s.regOrZero(w.rm()))
	case w&0x1fe00000 == 0x0b000000: // the same, shifted left
		return plan.Combine(sum, s.regOrZero(w.rn()), plan.Combine(plan.Shl, s.regOrZero(w.rm()), plan.Const(w.field(10, 6))))
	case w.isWideMove():
		shift := 16 * w.field(21, 2)
		part := plan.Const(w.field(5, 16)) << shift
		switch w.field(29, 2) {
		case 0:
			return ^part
		case 2:
			return part
		}
		return plan.Combine(plan.Or, plan.Combine(plan.And, s.regOrZero(w.rd()), ^(plan.Const(0xffff)<<shift)), part)
	case w.isLogicalImmediate():
		op := [...]plan.Op{plan.And, plan.Or, plan.Xor, plan.And}[w.field(29, 2)]
		return plan.Combine(op, s.regOrZero(w.rn()), plan.Const(w.mask()))
	case w&0x3f800000 == 0x13000000 && w.field(16, 6) <= w.field(10, 6): // sbfm and ubfm that extract: sxtw, uxtb, lsr
		return plan.Bits(s.regOrZero(w.rn()), w.field(16, 6), w.field(10, 6)-w.field(16, 6)+1, !w.bit(30))
	}
	return unknown
}

// mask returns the operand of a logical instruction: a run of ones, repeated and rotated.
func (w a64) mask() uint64 {
	size := 1 << max(1, bits.Len(uint(w.field(22, 1)<<6|w.field(10, 6)^63))-1)
	pattern := uint64(1)<<(w.field(10, 6)%size+1) - 1
	for n := size; n < 64; n *= 2 {
		pattern |= pattern << n
	}
	return bits.RotateLeft64(pattern, -w.field(16, 6))
}

func (s *State) accessARM64(w a64, a access) bool {
	if a.indexed {
		return false
	}
	base, size := s.reg(w.rn()), min(a.size, 8)
	for i, r := range a.values {
		at := plan.Plus(base, a.offset+int64(i*a.size))
		switch {
		case a.load && r == zeroARM64:
		case a.load && a.signed && w.bit(22) && len(a.values) == 1: // into a w register
			s.setReg(r, plan.Bits(plan.Bits(s.load(at, size), 0, 8*size, true), 0, 32, false))
		case a.load && a.signed:
			s.setReg(r, plan.Bits(s.load(at, size), 0, 8*size, true))
		case a.load:
			s.setReg(r, s.load(at, size))
		case !s.store(at, size, s.regOrZero(r)):
			return false
		case a.size > size: // a plan has only the low half of a vector
			s.store(plan.Plus(at, 8), 8, unknown)
		}
	}
	if a.step != 0 {
		s.setReg(w.rn(), plan.Plus(base, a.step))
	}
	return true
}
