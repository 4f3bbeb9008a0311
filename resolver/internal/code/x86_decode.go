package code

import (
	"bytes"
	"encoding/binary"

	"probescript/internal/addr"
)

// The length of an x86 instruction follows from a few bytes of it, whether or not anyone knows its meaning. So
// lengths are decoded here, by the opcode maps of the Intel SDM, volume 2, appendix A, and x86asm is asked only
// about the few instructions whose meaning matters. A letter of a map says what follows the opcode:
//
//	.  nothing     m  ModRM           b  1 byte      w  2 bytes   z  2 or 4 bytes, by the operand size
//	x  invalid     B  ModRM, 1 byte   Z  ModRM, z    e  3 bytes   v  z, or 8 bytes with REX.W
//	o  an address  g  ModRM, and an immediate if it is a test     f  z and a segment
const (
	oneByteMap = "" +
		"mmmmbz..mmmmbz.x" + "mmmmbz..mmmmbz.." + "mmmmbzx.mmmmbzx." + "mmmmbzx.mmmmbzx." +
		"................" + "................" + "..mmxxxxzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." + "mmmmbbx.mmmmmmmm" + "bbbbbbbbzzfb...." + "x.xx..gg......mm"
	twoByteMap = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "mmmmxxxxmmmmmmmm" + "......x.xxxxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"zzzzzzzzzzzzzzzz" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

// x86Head is an instruction up to its opcode.
type x86Head struct {
	prefixes []byte
	rex      byte
	vector   bool // VEX, EVEX or XOP
	table    byte // 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A, and so on
	opcode   byte
	length   int
}

func (h x86Head) has(prefix byte) bool { return bytes.IndexByte(h.prefixes, prefix) >= 0 }

func isPrefix(b byte) bool {
	switch b {
	case 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3:
		return true
	}
	return false
}

// padded is an instruction followed by enough zeros that decoding cannot run off its end.
type padded [longestInst + 16]byte

func headX86(code []byte, long bool) (h x86Head, b padded) {
	copy(b[:longestInst], code)
	i := 0
	for ; isPrefix(b[i]) || long && b[i]&0xf0 == 0x40; i++ {
		h.rex = 0
		if !isPrefix(b[i]) {
			h.rex = b[i]
		}
	}
	h.prefixes = code[:i]
	vector := long || b[i+1] >= 0xc0 // else these are BOUND, LES and LDS
	switch {
	case b[i] == 0xc5 && vector:
		h.vector, h.table, i = true, 1, i+2
	case b[i] == 0xc4 && vector, b[i] == 0x8f && b[i+1]&0x1f >= 8:
		h.vector, h.table, i = true, b[i+1]&0x1f, i+3
	case b[i] == 0x62 && vector:
		h.vector, h.table, i = true, b[i+1]&7, i+4
	case b[i] == 0x0f && b[i+1] == 0x38:
		h.table, i = 2, i+2
	case b[i] == 0x0f && b[i+1] == 0x3a:
		h.table, i = 3, i+2
	case b[i] == 0x0f:
		h.table, i = 1, i+1
	}
	h.opcode, h.length = b[i], i+1
	return h, b
}

func (h x86Head) form() byte {
	switch h.table {
	case 0:
		return oneByteMap[h.opcode]
	case 1:
		if form := twoByteMap[h.opcode]; !h.vector || form == 'B' || h.opcode == 0x77 {
			return form
		}
	case 3, 8:
		return 'B'
	case 10:
		return 'Z'
	}
	return 'm'
}

func decodeX86(at addr.Link, code []byte, long bool) (Inst, bool) {
	h, b := headX86(code, long)
	form, n := h.form(), h.length
	reg := b[n] >> 3 & 7
	if form == 'm' || form == 'B' || form == 'Z' || form == 'g' {
		n += modRMLength(b[n], b[n+1], !long && h.has(0x67))
	}
	immediate := h.immediateLength(form, reg, long)
	if form == 'x' || n+immediate > len(code) {
		return Inst{}, false
	}
	in := Inst{At: at, Bytes: code[:n+immediate]}
	if h.vector {
		return in, true
	}
	var relative bool
	if in.Flow, relative = h.flow(reg); relative {
		distance := int64(int8(b[n]))
		if immediate == 4 {
			distance = int64(int32(binary.LittleEndian.Uint32(b[n:])))
		}
		in.Target = in.End() + addr.Link(distance)
	}
	in.Nop = h.table == 0 && h.opcode == 0x90 && h.rex&1 == 0 && !h.has(0xf3) || h.table == 1 && h.opcode == 0x1f ||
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

func modRMLength(modRM, sib byte, addr16 bool) int {
	mod, rm := modRM>>6, modRM&7
	switch {
	case mod == 3:
		return 1
	case addr16 && mod == 0 && rm == 6:
		return 3
	case addr16:
		return 1 + int(mod)
	}
	n := 1
	if rm == 4 {
		n, rm = 2, sib&7
	}
	if mod == 2 || mod == 0 && rm == 5 {
		return n + 4
	}
	return n + int(mod)
}

func (h x86Head) immediateLength(form, reg byte, long bool) int {
	z := 4
	if h.has(0x66) && h.rex&8 == 0 {
		z = 2
	}
	switch form {
	case 'b', 'B':
		return 1
	case 'w':
		return 2
	case 'e':
		return 3
	case 'z', 'Z':
		return z
	case 'f':
		return z + 2
	case 'v':
		return z << (h.rex >> 3 & 1)
	case 'o':
		size := 4
		if long {
			size = 8
		}
		if h.has(0x67) {
			size /= 2
		}
		return size
	case 'g':
		if reg < 2 && h.opcode == 0xf6 {
			return 1
		} else if reg < 2 {
			return z
		}
	}
	return 0
}

// flow classifies the instruction, and says whether its immediate is a distance.
func (h x86Head) flow(reg byte) (flow Flow, relative bool) {
	switch op := int(h.table)<<8 | int(h.opcode); {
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
