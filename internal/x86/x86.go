// Package x86 finds the length and the parts of any x86-64 or i386 instruction, without knowing what it does.
package x86

import (
	"bytes"
	"encoding/binary"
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

// Head is an instruction up to its opcode.
type Head struct {
	Prefixes []byte
	REX      byte
	Vector   bool // VEX, EVEX or XOP
	Table    byte // 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A, and so on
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
		if !isPrefix(b[i]) {
			h.REX = b[i]
		}
	}
	h.Prefixes = code[:i]
	vector := long || b[i+1] >= 0xc0 // else these are BOUND, LES and LDS
	switch {
	case b[i] == 0xc5 && vector:
		h.Vector, h.Table, i = true, 1, i+2
	case b[i] == 0xc4 && vector, b[i] == 0x8f && b[i+1]&0x1f >= 8:
		h.Vector, h.Table, i = true, b[i+1]&0x1f, i+3
	case b[i] == 0x62 && vector:
		h.Vector, h.Table, i = true, b[i+1]&7, i+4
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

func (h Head) form() byte {
	switch h.Table {
	case 0:
		return oneByteMap[h.Opcode]
	case 1:
		if form := twoByteMap[h.Opcode]; !h.Vector || form == 'B' || h.Opcode == 0x77 {
			return form
		}
	case 3, 8:
		return 'B'
	case 10:
		return 'Z'
	}
	return 'm'
}

// Layout is where the parts of an instruction lie. Its ModRM byte, if it has one, is at Head.Length, and its
// immediate operand ends it.
type Layout struct {
	Head
	Size, Immediate int
	// Reg is the middle field of the ModRM byte, which extends some opcodes.
	Reg byte
	// FromPC says that the four bytes after the ModRM byte are a distance from the instruction's end.
	FromPC bool
}

// Decode measures the instruction at the start of code, which is of x86-64 if long is set. It is false for an invalid
// or incomplete one.
func Decode(code []byte, long bool) (Layout, bool) {
	h, b := readHead(code, long)
	form, n := h.form(), h.Length
	l := Layout{Head: h, Reg: b[n] >> 3 & 7}
	if form == 'm' || form == 'B' || form == 'Z' || form == 'g' {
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
	if h.Has(0x66) && h.REX&8 == 0 {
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
