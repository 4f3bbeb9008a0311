package code

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/cpu"
)

// a64 is an arm64 instruction. The classes are those of the Arm Architecture Reference Manual, "A64 instruction set
// encoding".
type a64 uint32

// wordOf returns an instruction's encoding, or that of udf for a byte of data.
func wordOf(in Inst) a64 {
	if len(in.Bytes) != 4 {
		return 0
	}
	return a64(word32(in.Bytes))
}

func (w a64) field(low, bits int) int { return int(w >> low & (1<<bits - 1)) }
func (w a64) bit(n int) bool          { return w>>n&1 != 0 }

// rd, rn, ra and rm are the fields that name registers. A load or a store has its values in rd and ra.
func (w a64) rd() cpu.Reg { return cpu.Reg(w & 31) }
func (w a64) rn() cpu.Reg { return cpu.Reg(w >> 5 & 31) }
func (w a64) ra() cpu.Reg { return cpu.Reg(w >> 10 & 31) }
func (w a64) rm() cpu.Reg { return cpu.Reg(w >> 16 & 31) }

// The number 31 is the stack pointer in some fields, and zero in the others.
const linkARM64, zeroARM64 cpu.Reg = 30, 31

func (w a64) isImmediateOp() bool    { return w&0x1c000000 == 0x10000000 }
func (w a64) isRegisterOp() bool     { return w&0x0e000000 == 0x0a000000 }
func (w a64) isVectorOp() bool       { return w&0x0e000000 == 0x0e000000 }
func (w a64) isMemoryOp() bool       { return w&0x0a000000 == 0x08000000 }
func (w a64) isHint() bool           { return w&0xfffff01f == 0xd503201f }
func (w a64) isADR() bool            { return w&0x1f000000 == 0x10000000 } // or adrp
func (w a64) isAddImmediate() bool   { return w&0x1f800000 == 0x11000000 } // or sub, cmp
func (w a64) isWideMove() bool       { return w&0x1f800000 == 0x12800000 } // movn, movz, movk
func (w a64) isMove() bool           { return w&0x7fe0ffe0 == 0x2a0003e0 } // between general registers
func (w a64) isLiteralLoad() bool    { return w&0x3b000000 == 0x18000000 }
func (w a64) isExclusive() bool      { return w&0x3f800000 == 0x08000000 } // or casp
func (w a64) isPairSwap() bool       { return w&0xbfa00000 == 0x08200000 } // casp
func (w a64) isLoadExclusive() bool  { return w.isExclusive() && !w.isPairSwap() && w.bit(22) }
func (w a64) isStoreExclusive() bool { return w.isExclusive() && !w.isPairSwap() && !w.bit(22) }
func (w a64) isAtomic() bool         { return w&0x3f200c00 == 0x38200000 } // ldadd, swp and the like

// toGeneral and fromGeneral report whether a vector instruction has a general register as its result or its source.
func (w a64) toGeneral() bool {
	return w.isConversion() && !w.fromGeneral() || w&0xbfe0ec00 == 0x0e002c00
}
func (w a64) fromGeneral() bool {
	return w.isConversion() && w.bit(17) && (w.bit(16) || !w.bit(18)) || w&0xbfe0ec00 == 0x0e000c00
}
func (w a64) isConversion() bool {
	return w&0x5f20fc00 == 0x1e200000 || w&0x5f200000 == 0x1e000000
}

// relative returns the address that an adr or adrp at an address takes.
func (w a64) relative(at addr.Link) addr.Link {
	offset := uint32(w>>5<<2 | w>>29&3)
	if w.bit(31) {
		return at&^0xfff + scaled(offset, 21, 0x1000)
	}
	return at + scaled(offset, 21, 1)
}

// addend returns the operand of an add or sub with an immediate.
func (w a64) addend() int64 {
	n := int64(w.field(10, 12)) << (12 * w.field(22, 1))
	if w.bit(30) {
		return -n
	}
	return n
}

// access is a plain load or store of one register or two, at an offset from the register rn.
type access struct {
	// values are numbered as in DWARF, so that 31 is zero. Each takes size bytes.
	values       []cpu.Reg
	size         int
	load, signed bool
	// offset is where the first lies, unless indexed says that rm has that. step is added to rn afterwards.
	offset, step int64
	indexed      bool
}

func (w a64) access() (access, bool) {
	a, vector := access{values: []cpu.Reg{w.rd()}, load: w.bit(22)}, w.bit(26)
	mode := 0 // 1 is post-index, and 3 is pre-index
	switch size := w.field(30, 2); {
	case w&0x3a000000 == 0x28000000 && size < 3 && (vector || size != 1 || a.load): // a pair
		a.values, a.size, a.signed = append(a.values, w.ra()), 4<<(size/2), !vector && size == 1
		if vector {
			a.size = 4 << size
		}
		a.offset, mode = int64(scaled(uint32(w>>15), 7, int64(a.size))), w.field(23, 2)
	case w&0x3a000000 == 0x38000000:
		if a.size = 1 << size; vector && w.bit(23) {
			a.size = 16
		} else if w.bit(23) {
			if a.load, a.signed = true, true; size == 3 { // prfm
				a.values = nil
			}
		}
		switch {
		case w.bit(24):
			a.offset = int64(w.field(10, 12) * a.size)
		case !w.bit(21):
			a.offset, mode = int64(scaled(uint32(w>>12), 9, 1)), w.field(10, 2)
		case w.field(10, 2) == 2:
			a.indexed = true
		default:
			return a, false
		}
	default:
		return a, false
	}
	if mode&1 != 0 {
		if a.step = a.offset; mode == 1 {
			a.offset = 0
		}
	}
	for i := 0; vector && i < len(a.values); i++ {
		a.values[i] += cpu.ARM64.Go.FirstFloat
	}
	return a, true
}

// operands returns the registers that w reads and those that it writes, of x0 to x30. The lists may also hold 31 and
// vector registers, but are not whole for those. What a callee does is no part of a call.
func (w a64) operands() (reads, writes []cpu.Reg) {
	d, n, m := w.rd(), w.rn(), w.rm()
	regs := func(r ...cpu.Reg) []cpu.Reg { return r }
	if a, ok := w.access(); ok {
		if reads = regs(n); a.indexed {
			reads = append(reads, m)
		}
		if a.step != 0 {
			writes = regs(n)
		}
		if a.load {
			return reads, append(writes, a.values...)
		}
		return append(reads, a.values...), writes
	}
	switch {
	case w.isMemoryOp():
		return w.memoryOperands()
	case w.isWideMove() && w.field(29, 2) == 3: // movk
		return regs(d), regs(d)
	case w.isADR(), w.isWideMove(), w&0xfff00000 == 0xd5300000: // mrs
		return nil, regs(d)
	case w&0x7f800000 == 0x33000000: // bfm
		return regs(d, n), regs(d)
	case w&0x1f800000 == 0x13800000: // extr
		return regs(n, m), regs(d)
	case w.isImmediateOp(), w&0x5fe00000 == 0x5ac00000, w.toGeneral(): // one source
		return regs(n), regs(d)
	case w&0x1fe00800 == 0x1a400800, w.fromGeneral(): // ccmp with an immediate
		return regs(n), nil
	case w&0x1fe00800 == 0x1a400000: // ccmp
		return regs(n, m), nil
	case w&0x1f000000 == 0x1b000000: // madd
		return regs(n, m, w.ra()), regs(d)
	case w.isRegisterOp():
		return regs(n, m), regs(d)
	case w&0x7c000000 == 0x34000000, w&0xffe00000 == 0xd5000000: // cbz, tbz; msr, dc and hints
		return regs(d), nil
	case w&0xfe000000 == 0xd6000000: // br, blr, ret
		return regs(n), nil
	}
	return nil, nil
}

// memoryOperands is operands for what is not a plain access.
func (w a64) memoryOperands() (reads, writes []cpu.Reg) {
	d, n, m := w.rd(), w.rn(), w.rm()
	switch {
	case w.isLiteralLoad() && (w.bit(26) || w>>30 == 3): // into a vector, or prfm
		return nil, nil
	case w.isLiteralLoad():
		return nil, []cpu.Reg{d}
	case w.bit(26) && w.bit(23): // vectors, post-index
		return []cpu.Reg{n, m}, []cpu.Reg{n}
	case w.bit(26):
		return []cpu.Reg{n}, nil
	case w.isAtomic():
		return []cpu.Reg{n, m}, []cpu.Reg{d}
	case w.isPairSwap():
		return []cpu.Reg{n, m, m + 1, d, d + 1}, []cpu.Reg{m, m + 1}
	case w.isLoadExclusive(), w&0x3fe00000 == 0x08c00000: // ldar
		return []cpu.Reg{n}, []cpu.Reg{d, w.ra()}
	case w&0x3f000000 == 0x08000000: // stxr, stlr, cas
		return []cpu.Reg{n, d, w.ra(), m}, []cpu.Reg{m}
	}
	return []cpu.Reg{n, d, m}, []cpu.Reg{n, d, m}
}

func (w a64) writes(r cpu.Reg) bool {
	_, writes := w.operands()
	return slices.Contains(writes, r)
}

// IsProtection reports whether in is the bti or the paciasp with which branch protection begins an arm64 function.
func (t *Text) IsProtection(in Inst) bool {
	w := wordOf(in)
	return t.CPU == cpu.ARM64 && (w&0xffffff3f == 0xd503241f || w&0xffffffbf == 0xd503233f)
}
