package disasm

import (
	"encoding/binary"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Only the ARM and Thumb instructions that move the program counter are told apart here. Their encodings are those of
// the Arm Architecture Reference Manual.

func word32(b []byte) uint32 { return binary.LittleEndian.Uint32(b) }

// scaled sign-extends the low bits of v, and multiplies it by scale.
func scaled(v uint32, bits int, scale int64) addr.Link {
	return addr.Link(int64(int32(v<<(32-bits))>>(32-bits)) * scale)
}

const always = 14

func armCondition(c *arch.CPU, code uint32) plan.Expr {
	flag := func(bit int) plan.Expr { return plan.Bits(plan.Reg(c.Flags), bit, 1, false) }
	negative, zero, carry, overflow := flag(31), flag(30), flag(29), flag(28)
	atLeast := plan.Combine(plan.Eq, negative, overflow)
	cond := []plan.Expr{
		zero, carry, negative, overflow,
		plan.Combine(plan.And, carry, plan.Not(zero)), atLeast, plan.Combine(plan.And, atLeast, plan.Not(zero)), plan.Const(1),
	}[code>>1]
	if code&1 != 0 && code < always {
		return plan.Not(cond)
	}
	return cond
}

func decodeARM(at addr.Link, b []byte) Inst {
	in, w := Inst{At: at, Bytes: b}, word32(b)
	conditional := w>>28 < always
	switch {
	case w>>25 == 0x7d, w&0x0f000000 == 0x0b000000: // blx, bl
		in.Flow, in.Target = Call, at+8+scaled(w, 24, 4)
	case w&0x0f000000 == 0x0a000000: // b
		in.Flow, in.Target = Jump, at+8+scaled(w, 24, 4)
		if conditional {
			in.Flow = Branch
		}
	case w&0x0ffffff0 == 0x012fff30: // blx register
		in.Flow = Call
	case conditional: // it may also go on
	case w == 0xe12fff1e, w&0xffff8000 == 0xe8bd8000, w == 0xe49df004: // bx lr, pop {…, pc}
		in.Flow = Return
	case w&0xfffffff0 == 0xe12fff10: // bx
		in.Flow = Jump
	default:
		in.Nop = w == 0xe320f000 || w == 0xe1a00000
	}
	return in
}

func decodeThumb(at addr.Link, b []byte) (Inst, bool) {
	if len(b) < 2 || at%2 != 0 {
		return Inst{}, false
	}
	h := uint32(binary.LittleEndian.Uint16(b))
	if h>>11 >= 0x1d {
		if len(b) < 4 {
			return Inst{}, false
		}
		return decodeWideThumb(at, b[:4]), true
	}
	in := Inst{At: at, Bytes: b[:2]}
	switch {
	case h&0xf000 == 0xd000 && h>>8&15 < always: // b.cond
		in.Flow, in.Target = Branch, at+4+scaled(h, 8, 2)
	case h&0xf800 == 0xe000: // b
		in.Flow, in.Target = Jump, at+4+scaled(h, 11, 2)
	case h&0xf500 == 0xb100: // cbz, cbnz
		in.Flow, in.Target = Branch, at+4+addr.Link(h>>9&1<<6|h>>3&31<<1)
	case h == 0x4770, h&0xff00 == 0xbd00: // bx lr, pop {…, pc}
		in.Flow = Return
	case h&0xff87 == 0x4700: // bx
		in.Flow = Jump
	case h&0xff87 == 0x4780: // blx
		in.Flow = Call
	default:
		in.Nop = h == 0xbf00 || h == 0x46c0
	}
	return in, true
}

func decodeWideThumb(at addr.Link, b []byte) Inst {
	in := Inst{At: at, Bytes: b}
	first, second := word32(b)&0xffff, word32(b)>>16
	sign, j1, j2 := first>>10&1, second>>13&1, second>>11&1
	far := at + 4 + scaled(sign<<23|(j1^sign^1)<<22|(j2^sign^1)<<21|first&0x3ff<<11|second&0x7ff, 24, 2)
	switch branch := first&0xf800 == 0xf000; {
	case branch && second&0xc000 == 0xc000: // bl, blx
		in.Flow, in.Target = Call, far
	case branch && second&0xd000 == 0x9000: // b.w
		in.Flow, in.Target = Jump, far
	case branch && second&0xd000 == 0x8000 && first>>6&15 < always: // b.cond.w
		in.Flow, in.Target = Branch, at+4+scaled(sign<<19|j2<<18|j1<<17|first&0x3f<<11|second&0x7ff, 20, 2)
	case first == 0xe8bd && second&0x8000 != 0, first == 0xf85d && second == 0xfb04: // pop.w {…, pc}
		in.Flow = Return
	case first&0xfff0 == 0xe8d0 && second&0xffe0 == 0xf000: // tbb, tbh
		in.Flow = Jump
	default:
		in.Nop = first == 0xf3af && second == 0x8000
	}
	return in
}

func takenARM(in Inst, thumb bool) plan.Expr {
	if in.Predicate != 0 {
		return in.Predicate.Holds()
	}
	if !thumb {
		return armCondition(arch.ARM, word32(in.Bytes)>>28)
	}
	h := uint32(binary.LittleEndian.Uint16(in.Bytes))
	switch {
	case len(in.Bytes) == 4:
		return armCondition(arch.ARM, h>>6&15)
	case h&0xf000 == 0xd000:
		return armCondition(arch.ARM, h>>8&15)
	case h&0x0800 != 0:
		return plan.Reg(h & 7)
	}
	return plan.Not(plan.Reg(h & 7))
}
