// Package a64 takes arm64 instructions apart. The classes are those of the Arm Architecture Reference Manual, C4.1,
// "A64 instruction set encoding".
//
// A [Word] gives its fields and its class here, how it moves the program counter in branch.go, and which registers and
// memory it uses in operands.go.
package a64

import (
	"math/bits"

	"probescript/internal/arch"
)

// Word is an instruction.
type Word uint32

// Field returns some bits of w.
func (w Word) Field(low, bits int) int { return int(w >> low & (1<<bits - 1)) }

// Bit reports whether a bit of w is set.
func (w Word) Bit(n int) bool { return w>>n&1 != 0 }

func (w Word) signed(low, bits int) int64 { return int64(int32(w<<(32-low-bits)) >> (32 - bits)) }

// Rd is the result, or the value of a load or a store.
func (w Word) Rd() arch.Reg { return arch.Reg(w & 31) }

// Rn is the first source, or the base of an address.
func (w Word) Rn() arch.Reg { return arch.Reg(w >> 5 & 31) }

// Rm is the second source, or an index.
func (w Word) Rm() arch.Reg { return arch.Reg(w >> 16 & 31) }

// Ra is the third source, or the second value of a pair.
func (w Word) Ra() arch.Reg { return arch.Reg(w >> 10 & 31) }

// Link holds the return address. Zero is the stack pointer in some fields, and zero in the others.
const (
	Link arch.Reg = 30
	Zero arch.Reg = 31
)

// IsImmediateOp reports whether w computes from a register and an immediate.
func (w Word) IsImmediateOp() bool { return w&0x1c000000 == 0x10000000 }

// IsRegisterOp reports whether w computes from general registers.
func (w Word) IsRegisterOp() bool { return w&0x0e000000 == 0x0a000000 }

// IsVectorOp reports whether w is a floating-point or vector operation.
func (w Word) IsVectorOp() bool { return w&0x0e000000 == 0x0e000000 }

// IsMemoryOp reports whether w is any load or store.
func (w Word) IsMemoryOp() bool { return w&0x0a000000 == 0x08000000 }

// IsScalableOp reports whether w belongs to SVE.
func (w Word) IsScalableOp() bool { return w&0x1e000000 == 0x04000000 }

// IsComputation reports whether w is an immediate, register or vector operation. It is false for those of FEAT_PAuth_LR,
// which sign with their own address or have operands that they do not name.
func (w Word) IsComputation() bool {
	isSigning := w&0xff800000 == 0xf3800000 || w&0xffff8000 == 0xdac18000
	return (w.IsImmediateOp() || w.IsRegisterOp() || w.IsVectorOp()) && !isSigning
}

// IsPlainMemoryOp reports whether w is a load, a store or an atomic operation of Armv8.5 that is complete in itself, and
// finds its address in registers.
func (w Word) IsPlainMemoryOp() bool {
	_, isAccess := w.Access()
	return isAccess || w.IsAtomic() && (!w.Bit(15) || w.Field(12, 2) == 0) ||
		w&0xbe000000 == 0x0c000000 || // ld1, st4 and their kin
		w&0x3f800000 == 0x08800000 || // ldar, stlr, cas
		w&0x3f200c00 == 0x19000000 || // ldapur, stlur
		w&0xff200400 == 0xf8200400 || // ldraa
		w&0xff200000 == 0xd9200000 // the tags of MTE
}

// IsCopyOrSet reports whether w is one of the three parts of a memcpy or a memset (FEAT_MOPS).
func (w Word) IsCopyOrSet() bool { return w&0x3b200c00 == 0x19000400 }

// IsBarrier reports whether w is dmb, dsb, isb, sb or clrex.
func (w Word) IsBarrier() bool { return w&0xfffff01f == 0xd503301f && w.Field(5, 3) != 3 }

// IsMaintenance reports whether w is dc, ic, at or tlbi, or else in their part of sys.
func (w Word) IsMaintenance() bool {
	return w&0xfff8f000 == 0xd5087000 && w.Field(8, 4) != 7 || w&0xfff8f000 == 0xd5088000
}

// IsSystemRead reports whether w is mrs.
func (w Word) IsSystemRead() bool { return w&0xfff00000 == 0xd5300000 }

// IsSystemWrite reports whether w is msr.
func (w Word) IsSystemWrite() bool { return w&0xfff8f01f == 0xd500401f || w&0xfff00000 == 0xd5100000 }

// IsHint reports whether w is a hint, such as nop, bti or paciasp.
func (w Word) IsHint() bool { return w&0xfffff01f == 0xd503201f }

// IsADR reports whether w is adr or adrp.
func (w Word) IsADR() bool { return w&0x1f000000 == 0x10000000 }

// IsAddImmediate reports whether w is add, sub or cmp with an immediate.
func (w Word) IsAddImmediate() bool { return w&0x1f800000 == 0x11000000 }

// IsWideMove reports whether w is movn, movz or movk.
func (w Word) IsWideMove() bool { return w&0x1f800000 == 0x12800000 }

// IsMove reports whether w is a mov between general registers.
func (w Word) IsMove() bool { return w&0x7fe0ffe0 == 0x2a0003e0 }

// IsLiteralLoad reports whether w loads or prefetches from an offset to its own address.
func (w Word) IsLiteralLoad() bool { return w&0x3b000000 == 0x18000000 }

// IsExclusive reports whether w is an exclusive load or store, or casp.
func (w Word) IsExclusive() bool { return w&0x3f800000 == 0x08000000 }

func (w Word) isPairSwap() bool { return w&0xbfa00000 == 0x08200000 } // casp

// IsLoadExclusive reports whether w begins an exclusive sequence.
func (w Word) IsLoadExclusive() bool { return w.IsExclusive() && !w.isPairSwap() && w.Bit(22) }

// IsStoreExclusive reports whether w ends an exclusive sequence.
func (w Word) IsStoreExclusive() bool { return w.IsExclusive() && !w.isPairSwap() && !w.Bit(22) }

// IsAtomic reports whether w is ldadd, swp or the like.
func (w Word) IsAtomic() bool { return w&0x3f200c00 == 0x38200000 }

// IsLogicalImmediate reports whether w is and, orr, eor or tst with an immediate.
func (w Word) IsLogicalImmediate() bool { return w&0x1f800000 == 0x12000000 }

// ToGeneral and fromGeneral report whether a vector instruction has a general register as its result or its source.
func (w Word) ToGeneral() bool {
	return w.isConversion() && !w.fromGeneral() || w&0xbfe0ec00 == 0x0e002c00
}
func (w Word) fromGeneral() bool {
	return w.isConversion() && w.Bit(17) && (w.Bit(16) || !w.Bit(18)) || w&0xbfe0ec00 == 0x0e000c00
}
func (w Word) isConversion() bool {
	return w&0x5f20fc00 == 0x1e200000 || w&0x5f200000 == 0x1e000000
}

// Relative returns the address that an adr or adrp at an address takes. Both are link addresses, or both runtime ones.
func (w Word) Relative(at uint64) uint64 {
	offset := uint64(w.signed(5, 19)<<2 | int64(w.Field(29, 2)))
	if w.Bit(31) {
		return at&^0xfff + offset<<12
	}
	return at + offset
}

// Addend returns the operand of an add or sub with an immediate.
func (w Word) Addend() int64 {
	n := int64(w.Field(10, 12)) << (12 * w.Field(22, 1))
	if w.Bit(30) {
		return -n
	}
	return n
}

// Mask returns the operand of a logical instruction: a run of ones, repeated and rotated.
func (w Word) Mask() uint64 {
	size := 1 << max(1, bits.Len(uint(w.Field(22, 1)<<6|w.Field(10, 6)^63))-1)
	pattern := uint64(1)<<(w.Field(10, 6)%size+1) - 1
	for n := size; n < 64; n *= 2 {
		pattern |= pattern << n
	}
	return bits.RotateLeft64(pattern, -w.Field(16, 6))
}
