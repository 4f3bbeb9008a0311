// Package x86 finds the length and the parts of any x86-64 or i386 instruction, without knowing what it does.
package x86

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// Longest is the most bytes that an instruction has.
const Longest = 15

// The length of an x86 instruction follows from a few bytes of it, whether or not anyone knows its meaning. So
// lengths are decoded here, by the opcode maps of the Intel SDM, volume 2, appendix A.
// A letter of a map says what follows the opcode:
//
//	.  nothing     m  ModRM           b  1 byte      w  2 bytes   z  2 or 4 bytes, by the operand size
//	x  invalid     B  ModRM, 1 byte   Z  ModRM, z    e  3 bytes   v  z, or 8 bytes with REX.W
//	o  an address  g  ModRM, and an immediate if it is a test     f  z and a segment
//
// Outside the maps, W and D stand for ModRM and 2 or 4 bytes.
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

// Encoding says which prefix, if any, names an instruction's opcode map.
type Encoding uint8

// The encodings.
const (
	Legacy Encoding = iota
	REX2            // of APX
	VEX
	EVEX
	XOP
)

// PromotedTable is the map of EVEX in which APX has new forms of the integer instructions.
const PromotedTable = 4

// Head is an instruction up to its opcode.
type Head struct {
	// Prefixes are the legacy prefixes and REX.
	Prefixes []byte
	Encoding Encoding
	// REX is the one in effect, or else has the bits W, R, X and B of the prefix that stands for it.
	REX    byte
	Vector bool // VEX, EVEX or XOP
	Table  byte // 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A, and so on
	// Selector is the prefix 66, F2 or F3 that chooses among the instructions of an opcode, or 0.
	Selector byte
	// Third is the register in the field vvvv of a vector encoding.
	Third byte
	// Extended says that the prefix has a bit set with which APX names the registers from r16 on.
	Extended bool
	Opcode   byte
	Length   int
}

// Has reports whether the instruction has a prefix.
func (h Head) Has(prefix byte) bool { return bytes.IndexByte(h.Prefixes, prefix) >= 0 }

func isPrefix(b byte) bool {
	switch b {
	case 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3:
		return true
	}
	return false
}

// padded is an instruction followed by enough zeros that decoding cannot run off its end.
type padded [Longest + 16]byte

func readHead(code []byte, long bool) (h Head, b padded) {
	copy(b[:Longest], code)
	i := 0
	for ; isPrefix(b[i]) || long && b[i]&0xf0 == 0x40; i++ {
		h.REX = 0
		switch {
		case !isPrefix(b[i]):
			h.REX = b[i]
		case b[i] == 0xf2, b[i] == 0xf3, b[i] == 0x66 && h.Selector == 0:
			h.Selector = b[i]
		}
	}
	h.Prefixes = code[:i]
	vector := long || b[i+1] >= 0xc0 // else these are BOUND, LES and LDS
	switch {
	case b[i] == 0xc5 && vector:
		h.readVector(VEX, b[i+1]&0x80|0x61, b[i+1]&0x7f)
		i += 2
	case b[i] == 0xc4 && vector:
		h.readVector(VEX, b[i+1], b[i+2])
		i += 3
	case b[i] == 0x8f && b[i+1]&0x1f >= 8:
		h.readVector(XOP, b[i+1], b[i+2])
		i += 3
	case b[i] == 0x62 && vector:
		h.readVector(EVEX, b[i+1]&0xe7, b[i+2])
		h.Extended, i = b[i+1]&8 != 0 || b[i+2]&4 == 0, i+4
	case b[i] == 0xd5 && long:
		h.Encoding, h.REX, h.Table, h.Extended = REX2, 0x40|b[i+1]&0xf, b[i+1]>>7, b[i+1]&0x70 != 0
		i += 2
	case b[i] == 0x0f && b[i+1] == 0x38:
		h.Table, i = 2, i+2
	case b[i] == 0x0f && b[i+1] == 0x3a:
		h.Table, i = 3, i+2
	case b[i] == 0x0f:
		h.Table, i = 1, i+1
	}
	h.Opcode, h.Length = b[i], i+1
	return h, b
}

// readVector takes the two bytes that follow C4 in a VEX prefix, or their like. R, X, B and vvvv are stored inverted.
func (h *Head) readVector(e Encoding, first, second byte) {
	h.Encoding, h.Vector, h.Table = e, true, first&0x1f
	h.REX = 0x40 | second>>7<<3 | ^first>>5
	h.Third, h.Selector = ^second>>3&0xf, [...]byte{0, 0x66, 0xf3, 0xf2}[second&3]
}

// The one-byte opcodes that x86-64 has dropped.
const onlyI386 = "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a\xce\xd4\xea"

func (h Head) form(long bool) byte {
	switch {
	case h.Vector:
		return h.vectorForm()
	case h.Encoding == REX2 && !h.takesREX2(), h.Table == 0 && long && strings.IndexByte(onlyI386, h.Opcode) >= 0:
		return 'x'
	case h.Table == 0:
		return oneByteMap[h.Opcode]
	case h.Table == 1 && h.Opcode == 0x78 && h.Selector != 0: // extrq and insertq
		return 'W'
	case h.Table == 1:
		return twoByteMap[h.Opcode]
	case h.Table == 3:
		return 'B'
	}
	return 'm'
}

// takesREX2 is false for the rows of opcodes that have no register to extend, but for jmpabs, and for further prefixes.
func (h Head) takesREX2() bool {
	row := h.Opcode >> 4
	if h.Table == 1 {
		return row != 3 && row != 8
	}
	if h.Opcode == 0xa1 {
		return h.REX&8 == 0 && !h.Has(0x67)
	}
	return row != 4 && row != 7 && row != 0xa && row != 0xe && strings.IndexByte("\x62\xc4\xc5\xd5", h.Opcode) < 0
}

func (h Head) vectorForm() byte {
	if h.Encoding == XOP != (h.Table >= 8) {
		return 'x'
	}
	switch h.Table {
	case 1:
		if form := twoByteMap[h.Opcode]; form == 'B' && h.Opcode > 0xf || h.Opcode == 0x77 {
			return form
		}
		return 'm'
	case 2, 5, 6, 9:
		return 'm'
	case 3, 8:
		return 'B'
	case PromotedTable:
		return h.promotedForm()
	case 7, 10:
		return 'D'
	}
	return 'x'
}

// promotedForm follows the Intel APX Architecture Specification. An instruction that had a one-byte opcode keeps it.
func (h Head) promotedForm() byte {
	switch form := oneByteMap[h.Opcode]; {
	case h.Encoding != EVEX:
		return 'x'
	case h.Opcode == 0x24, h.Opcode == 0x2c: // shld and shrd
		return 'B'
	case form == 'B', form == 'Z', form == 'g':
		return form
	}
	return 'm'
}

// Layout is where the parts of an instruction lie. Its ModRM byte, if it has one, is at Head.Length, and its
// immediate operand ends it.
type Layout struct {
	Head
	Size, Immediate int
	HasModRM        bool
	ModRM           byte
	// Reg is the middle field of the ModRM byte, which extends some opcodes.
	Reg byte
	// FromPC says that the four bytes after the ModRM byte are a distance from the instruction's end.
	FromPC bool
}

// Decode measures the instruction at the start of code, which is of x86-64 if long is set. It is false for an invalid
// or incomplete one.
func Decode(code []byte, long bool) (Layout, bool) {
	h, b := readHead(code, long)
	form, n := h.form(long), h.Length
	l := Layout{Head: h, Reg: b[n] >> 3 & 7}
	if form == 'm' || form == 'g' || form >= 'A' && form <= 'Z' {
		l.ModRM, l.HasModRM = b[n], true
		l.FromPC = long && b[n]&0xc7 == 5
		n += modRMLength(b[n], b[n+1], !long && h.Has(0x67))
	}
	l.Immediate = h.immediateLength(form, l.Reg, long)
	l.Size = n + l.Immediate
	return l, form != 'x' && l.Size <= len(code)
}

// Distance returns the immediate operand of a relative jump or call that begins code.
func (l Layout) Distance(code []byte) int64 {
	at := l.Size - l.Immediate
	if l.Immediate == 4 {
		return int64(int32(binary.LittleEndian.Uint32(code[at:])))
	}
	return int64(int8(code[at]))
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

func (h Head) immediateLength(form, reg byte, long bool) int {
	z := 4
	if (h.Has(0x66) || h.Selector == 0x66) && h.REX&8 == 0 {
		z = 2
	}
	switch form {
	case 'b', 'B':
		return 1
	case 'w', 'W':
		return 2
	case 'D':
		return 4
	case 'e':
		return 3
	case 'z', 'Z':
		return z
	case 'f':
		return z + 2
	case 'v':
		return z << (h.REX >> 3 & 1)
	case 'o':
		size := 4
		if long {
			size = 8
		}
		if h.Has(0x67) {
			size /= 2
		}
		return size
	case 'g':
		if reg < 2 && h.Opcode == 0xf6 {
			return 1
		} else if reg < 2 {
			return z
		}
	}
	return 0
}
