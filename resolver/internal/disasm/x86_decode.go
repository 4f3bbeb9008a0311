package disasm

import (
	"bytes"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/x86"
)

// x86Head is what is known of an instruction without its meaning.
type x86Head struct{ x86.Layout }

func headX86(code []byte, long bool) x86Head {
	l, _ := x86.Decode(code, long)
	return x86Head{l}
}

func (t *Text) head(in Inst) x86Head { return headX86(in.Bytes, t.CPU == arch.AMD64) }

// op is the opcode, below the number of its map.
func (h x86Head) op() int { return int(h.Table)<<8 | int(h.Opcode) }

func (h x86Head) hasMemory() bool { return h.HasModRM && h.ModRM < 0xc0 }

func (h x86Head) isPromoted() bool { return h.Encoding == x86.EVEX && h.Table == x86.PromotedTable }

func (h x86Head) isAbsoluteJump() bool { return h.Encoding == x86.REX2 && h.op() == 0xa1 }

// repeats reports whether h is a string instruction with a rep prefix.
func (h x86Head) repeats() bool {
	return h.Table == 0 && h.Opcode >= 0xa4 && h.Opcode <= 0xaf && h.Opcode&^1 != 0xa8 && (h.Has(0xf3) || h.Has(0xf2))
}

// decodeX86 needs no x86asm, which is asked only about the few instructions whose meaning matters.
func decodeX86(at addr.Link, code []byte, long bool) (Inst, bool) {
	l, ok := x86.Decode(code, long)
	if !ok {
		return Inst{}, false
	}
	h, in := x86Head{l}, Inst{At: at, Bytes: code[:l.Size]}
	if h.Vector {
		return in, true
	}
	var relative bool
	if in.Flow, relative = h.flow(); relative {
		in.Target = in.End() + addr.Link(l.Distance(code))
	}
	in.Nop = h.Table == 0 && h.Opcode == 0x90 && h.REX&1 == 0 && !h.Extended && !h.Has(0xf3) || h.Table == 1 && h.Opcode == 0x1f ||
		!long && isPaddingLEA(in.Bytes)
	return in, true
}

// isPaddingLEA recognizes "lea 0(%esi),%esi" and its like, with which gas pads i386 code.
func isPaddingLEA(b []byte) bool {
	b = bytes.TrimRight(bytes.TrimPrefix(b, []byte{0x2e}), "\x00")
	switch string(b) {
	case "\x8d\x76", "\x8d\x74\x26", "\x8d\xb6", "\x8d\xb4\x26", "\x8d\xbc\x27":
		return true
	}
	return false
}

// flow classifies the instruction, and says whether its immediate is a distance.
func (h x86Head) flow() (flow Flow, relative bool) {
	switch op, reg := h.op(), h.Reg; {
	case op&^0xf == 0x70, op&^0xf == 0x180, op&^3 == 0xe0:
		return Branch, true
	case op == 0xe8:
		return Call, true
	case op == 0xe9, op == 0xeb:
		return Jump, true
	case op == 0xff && (reg == 2 || reg == 3):
		return Call, false
	case op == 0xff && (reg == 4 || reg == 5), h.isAbsoluteJump():
		return Jump, false
	case op == 0xc2, op == 0xc3:
		return Return, false
	case op == 0xcc, op == 0xf4, op == 0x10b:
		return Stop, false
	}
	return Next, false
}
