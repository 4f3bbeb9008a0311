package disasm

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"probescript/internal/arch/x86"
)

// What Linux does with an x86 instruction under a uprobe (arch/x86/kernel/uprobes.c, from 5.3 to 7.3):
//
//   - It decodes it by an opcode map, which grows from release to release. An instruction that is not in the map is
//     refused, or is stepped in a copy without the fix-up of an operand that is relative to %rip.
//   - It holds the first byte of the opcode against a list, and by that byte alone it picks out the jumps and nops that it
//     emulates, and the returns, calls and popf that it mends after the step. Behind VEX, EVEX or REX2 that is the byte
//     after the prefix, whatever the map.
//   - It steps the rest with the trap flag, and takes the first trap for the end of the instruction.
//
// The classes below pass all three on every kernel. Package opcodes tries each of their members.

const notKnownSafe = "not every kernel is known to handle this instruction"

// x86Class is some opcodes of one map.
type x86Class struct {
	encodings []x86.Encoding
	table     byte
	// selectors and opcodes are in hex. An opcode may be a range, and may have the values of ModRM's middle field after "/".
	selectors, opcodes string
}

var (
	legacy   = []x86.Encoding{x86.Legacy}
	onlyVEX  = []x86.Encoding{x86.VEX}
	onlyEVEX = []x86.Encoding{x86.EVEX}
	anyVEX   = []x86.Encoding{x86.VEX, x86.EVEX}
)

const anySelector = "0 66 f2 f3"

var probeableClasses = []x86Class{
	// Integer arithmetic, moves, the stack and strings.
	{legacy, 0, anySelector, "00-05 08-0d 10-15 18-1d 20-25 28-2d 30-35 38-3d 40-61 63 68-6b 80-81 83-8d 8f/0 90-99 9e-bf"},
	{legacy, 0, anySelector, "c0-c1 c6-c7/0 c8-c9 d0-d3 d7 f5-f9 fc-fd fe/01 ff/016"},
	{legacy, 1, "0 66", "40-4f 90-9f a3-a5 ab-ad af b0-b1 b3 b6-b7 ba/4567 bb-bf c0-c1 c8-cf"},
	{legacy, 1, "0", "31 c3 c7/167"},
	{legacy, 1, "f3", "b8 bc-bd"},
	{legacy, 2, "0 66 f2", "f0-f1"},
	{legacy, 2, "66 f3", "f6"},
	// Near jumps, calls and returns.
	{legacy, 0, "0 f2 f3", "70-7f c2-c3 e0-e3 e8-e9 eb ff/24"},
	{legacy, 1, "0 f2", "80-8f"},
	// Prefetches, nops, endbr and rdssp.
	{legacy, 1, "0", "0d/01 18/0123"},
	{legacy, 1, "0 66", "1f/0"},
	{legacy, 1, "f3", "1e/17"},
	// The x87.
	{legacy, 0, anySelector, "9b d8-df"},
	// MMX and SSE to 4.2, AES and SHA.
	{legacy, 1, "0 66", "10-17 28-2f 50-51 54-6b 6e-70 71-72/246 73/26 74-76 7e-7f c2 c4-c6 d1-d5 d7-e5 e7-ef f1-fe"},
	{legacy, 1, "0", "52-53 77"},
	{legacy, 1, "66", "6c-6d 73/37 7c-7d d0 d6 e6"},
	{legacy, 1, "f2 f3", "10-12 2a 2c-2d 51 58-5a 5c-5f 70 c2 d6 e6"},
	{legacy, 1, "f2", "7c-7d d0 f0"},
	{legacy, 1, "f3", "16 52-53 5b 6f 7e-7f"},
	{legacy, 2, "0 66", "00-0b 1c-1e"},
	{legacy, 2, "66", "10 14-15 17 20-25 28-2b 30-35 37-41 db-df"},
	{legacy, 2, "0", "c8-cd"},
	{legacy, 3, "66", "08-0f 14-17 20-22 40-42 44 60-63 df"},
	{legacy, 3, "0", "0f cc"},
	// AVX, AVX2, FMA and F16C, and their forms in AVX-512, without the opcodes that the kernel misreads. A gather can trap
	// half done.
	{anyVEX, 1, "0 66", "10-15 28-29 2b 2e 51 54-5f c6"},
	{anyVEX, 1, "66", "63-6b c4-c5 d1-d3 d8-e3 f2-f3 f5-f6 f8-f9 fc-fe"},
	{anyVEX, 1, "f2 f3", "10-12 2a 2c-2d 51 58-5a 5c-5f"},
	{anyVEX, 1, "f3", "5b"},
	{anyVEX, 2, "66", "00 04 0b-0d 13 18-1a 1c-1d 20-25 28-2d 30-36 38-3e 40 45-47 58-5a 96-99 9b 9e-9f a6-af b6-bf dc-df"},
	{anyVEX, 3, "66", "00-01 04-05 08-0b 14-15 18-19 1d 20-22 38-39 42 44"},
	{onlyVEX, 1, "0 66", "50"},
	{onlyVEX, 1, "0 f3", "52-53"},
	{onlyVEX, 1, "66", "d0 d7 f7"},
	{onlyVEX, 1, "f2", "d0 f0"},
	{onlyVEX, 2, "66", "01-03 05 08-0a 2e 41 8c db"},
	{onlyVEX, 3, "66", "02 0c-0d 40-41 46 4a-4c 63 df"},
	// BMI.
	{onlyVEX, 2, "0", "f2 f3/123 f5"},
	{onlyVEX, 2, "f2 f3", "f5"},
	{onlyVEX, 2, "f2", "f6"},
	{onlyVEX, 2, anySelector, "f7"},
	{onlyVEX, 3, "f2", "f0"},
	// AVX-512 F, CD, BW and DQ, and their mask registers.
	{onlyEVEX, 2, "66", "10-12 14-15 1b 26 42-44 4c-4f 5b 64-66 88 8a-8b c4"},
	{onlyEVEX, 2, "f3", "10-15 20-26 28-2a 30-35 38-3a"},
	{onlyEVEX, 3, "66", "03 1a-1b 23 25-26 3a-3b 3e 43 50-51 54-57 66-67"},
	{onlyVEX, 1, "0 66", "41-42 44-47 4a-4b 91-93 98-99"},
	{onlyVEX, 1, "f2", "92-93"},
	{onlyVEX, 3, "66", "30-33"},
}

type x86Opcode struct {
	encoding                x86.Encoding
	table, selector, opcode byte
}

// probeable gives for each opcode a bit for each value of ModRM's middle field.
var probeable = sync.OnceValue(func() map[x86Opcode]uint8 {
	hex := func(s string) byte {
		n, _ := strconv.ParseUint(s, 16, 8) // the text is that above
		return byte(n)
	}
	all := map[x86Opcode]uint8{}
	for _, class := range probeableClasses {
		for item := range strings.FieldsSeq(class.opcodes) {
			span, digits, isGroup := strings.Cut(item, "/")
			regs := uint8(0xff)
			if isGroup {
				regs = 0
				for _, digit := range digits {
					regs |= 1 << (digit - '0')
				}
			}
			for selector := range strings.FieldsSeq(class.selectors) {
				for _, encoding := range class.encodings {
					for op := int(hex(span[:2])); op <= int(hex(span[len(span)-2:])); op++ {
						all[x86Opcode{encoding, class.table, hex(selector), byte(op)}] |= regs
					}
				}
			}
		}
	}
	return all
})

func (t *Text) unprobeableX86(in Inst) string {
	h := t.head(in)
	switch op := h.op(); {
	case h.Has(0xf0):
		return "the kernel refuses an instruction with a lock prefix"
	case h.Has(0x26) || h.Has(0x2e) || h.Has(0x36) || h.Has(0x3e):
		return "the kernel refuses an instruction with a segment or notrack prefix"
	case h.Has(0x66) && in.Flow != Next:
		return "the kernel refuses a call or a jump with an operand-size prefix"
	case h.Encoding == x86.REX2 || h.Extended || h.isPromoted():
		return "some kernels refuse or misread an instruction of APX"
	case h.repeats():
		return "the kernel would fire at every round of an instruction with a rep prefix"
	case op == 0x90 && h.REX&1 != 0:
		return "the kernel takes this xchg for a nop"
	case probeable()[x86Opcode{h.Encoding, h.Table, h.Selector, h.Opcode}]>>h.Reg&1 != 0 && h.hasUsualForm():
		return ""
	case h.Vector:
		return "some kernels refuse this vector instruction, or mistake it for another"
	case in.Flow == Stop, op == 0xcd:
		return "the kernel refuses an instruction that traps"
	case op == 0x105, op == 0x134, op == 0x9c:
		return "to step over a system call or a pushf would crash the program"
	}
	return notKnownSafe
}

// hasUsualForm reports whether the kernel's decoder reads the prefixes as the CPU does, and finds any operand that is
// relative to %rip. It has room for four prefixes and then REX, and takes the last of the four for the selector.
func (h x86Head) hasUsualForm() bool {
	isREX := func(b byte) bool { return b&0xf0 == 0x40 }
	prefixes := h.Prefixes
	if n := len(prefixes); n > 0 && isREX(prefixes[n-1]) && !h.Vector {
		prefixes = prefixes[:n-1]
	}
	switch n := len(prefixes); {
	case n > 4 || slices.ContainsFunc(prefixes, isREX):
		return false
	case h.Vector:
		return !h.Has(0x66) && !h.Has(0xf2) && !h.Has(0xf3) && (!h.FromPC || n == 0)
	case h.op() == 0x11e:
		return !h.hasMemory()
	case h.FromPC:
		return !h.Has(0x67) && (h.Table == 0 || h.Selector == 0 || prefixes[n-1] == h.Selector)
	}
	return true
}

// IsVector reports whether in is an x86 instruction with a VEX, EVEX or XOP prefix that does not belong to APX.
func (t *Text) IsVector(in Inst) bool {
	if !t.isX86() {
		return false
	}
	h := t.head(in)
	return h.Vector && !h.Extended && !h.isPromoted()
}
