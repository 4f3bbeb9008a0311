package code

import (
	"bytes"

	"probescript/internal/addr"
	"probescript/internal/x86"
)

// x86Head is an instruction up to its opcode.
type x86Head struct{ x86.Head }

func headX86(code []byte, long bool) x86Head {
	l, _ := x86.Decode(code, long)
	return x86Head{l.Head}
}

// decodeX86 needs no x86asm, which is asked only about the few instructions whose meaning matters.
func decodeX86(at addr.Link, code []byte, long bool) (Inst, bool) {
	l, ok := x86.Decode(code, long)
	if !ok {
		return Inst{}, false
	}
	h, in := x86Head{l.Head}, Inst{At: at, Bytes: code[:l.Size]}
	if h.Vector {
		return in, true
	}
	var relative bool
	if in.Flow, relative = h.flow(l.Reg); relative {
		in.Target = in.End() + addr.Link(l.Distance(code))
	}
	in.Nop = h.Table == 0 && h.Opcode == 0x90 && h.REX&1 == 0 && !h.Has(0xf3) || h.Table == 1 && h.Opcode == 0x1f ||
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
func (h x86Head) flow(reg byte) (flow Flow, relative bool) {
	switch op := int(h.Table)<<8 | int(h.Opcode); {
	case op&^0xf == 0x70, op&^0xf == 0x180, op&^3 == 0xe0:
		return Branch, true
	case op == 0xe8:
		return Call, true
	case op == 0xe9, op == 0xeb:
		return Jump, true
	case op == 0xff && (reg == 2 || reg == 3):
		return Call, false
	case op == 0xff && (reg == 4 || reg == 5):
		return Jump, false
	case op == 0xc2, op == 0xc3:
		return Return, false
	case op == 0xcc, op == 0xf4, op == 0x10b:
		return Stop, false
	}
	return Next, false
}
