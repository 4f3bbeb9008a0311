package a64

import (
	"slices"

	"probescript/internal/arch"
)

// Access is a plain load or store of one register or two, at an offset from the register Rn.
type Access struct {
	// Values are numbered as in DWARF, so that 31 is zero. Each takes Size bytes.
	Values       []arch.Reg
	Size         int
	Load, Signed bool
	// Offset is where the first lies, unless Indexed says that Rm has that. Step is added to Rn afterwards.
	Offset, Step int64
	Indexed      bool
}

// Access describes w, if it is a plain load or store.
func (w Word) Access() (Access, bool) {
	a, vector := Access{Values: []arch.Reg{w.Rd()}, Load: w.Bit(22)}, w.Bit(26)
	mode := 0 // 1 is post-index, and 3 is pre-index
	switch size := w.Field(30, 2); {
	case w&0x3a000000 == 0x28000000 && size < 3 && (vector || size != 1 || a.Load): // a pair
		a.Values, a.Size, a.Signed = append(a.Values, w.Ra()), 4<<(size/2), !vector && size == 1
		if vector {
			a.Size = 4 << size
		}
		a.Offset, mode = w.signed(15, 7)*int64(a.Size), w.Field(23, 2)
	case w&0x3a000000 == 0x38000000:
		if a.Size = 1 << size; vector && w.Bit(23) {
			a.Size = 16
		} else if w.Bit(23) {
			if a.Load, a.Signed = true, true; size == 3 { // prfm
				a.Values = nil
			}
		}
		switch {
		case w.Bit(24):
			a.Offset = int64(w.Field(10, 12) * a.Size)
		case !w.Bit(21):
			a.Offset, mode = w.signed(12, 9), w.Field(10, 2)
		case w.Field(10, 2) == 2:
			a.Indexed = true
		default:
			return a, false
		}
	default:
		return a, false
	}
	if mode&1 != 0 {
		if a.Step = a.Offset; mode == 1 {
			a.Offset = 0
		}
	}
	for i := 0; vector && i < len(a.Values); i++ {
		a.Values[i] += arch.ARM64.Go.FirstFloat
	}
	return a, true
}

// Operands returns the registers that w reads and those that it writes, of x0 to x30. The lists may also hold 31 and
// vector registers, but are not whole for those. What a callee does is no part of a call.
func (w Word) Operands() (reads, writes []arch.Reg) {
	d, n, m := w.Rd(), w.Rn(), w.Rm()
	regs := func(r ...arch.Reg) []arch.Reg { return r }
	if a, ok := w.Access(); ok {
		if reads = regs(n); a.Indexed {
			reads = append(reads, m)
		}
		if a.Step != 0 {
			writes = regs(n)
		}
		if a.Load {
			return reads, append(writes, a.Values...)
		}
		return append(reads, a.Values...), writes
	}
	switch {
	case w.IsMemoryOp():
		return w.memoryOperands()
	case w.IsWideMove() && w.Field(29, 2) == 3: // movk
		return regs(d), regs(d)
	case w.IsADR(), w.IsWideMove(), w.IsSystemRead():
		return nil, regs(d)
	case w&0x7f800000 == 0x33000000: // bfm
		return regs(d, n), regs(d)
	case w&0x1f800000 == 0x13800000: // extr
		return regs(n, m), regs(d)
	case w.IsImmediateOp(), w&0x5fe00000 == 0x5ac00000, w.ToGeneral(): // one source
		return regs(n), regs(d)
	case w&0x1fe00800 == 0x1a400800, w.fromGeneral(): // ccmp with an immediate
		return regs(n), nil
	case w&0x1fe00800 == 0x1a400000: // ccmp
		return regs(n, m), nil
	case w&0x1f000000 == 0x1b000000: // madd
		return regs(n, m, w.Ra()), regs(d)
	case w.IsRegisterOp():
		return regs(n, m), regs(d)
	case w.IsZeroBranch(), w.IsBitBranch(), w&0xffe00000 == 0xd5000000: // msr, dc and hints
		return regs(d), nil
	case w.IsRegisterBranch():
		return regs(n), nil
	}
	return nil, nil
}

// memoryOperands is Operands for what is not a plain access.
func (w Word) memoryOperands() (reads, writes []arch.Reg) {
	d, n, m := w.Rd(), w.Rn(), w.Rm()
	switch {
	case w.IsLiteralLoad() && (w.Bit(26) || w>>30 == 3): // into a vector, or prfm
		return nil, nil
	case w.IsLiteralLoad():
		return nil, []arch.Reg{d}
	case w.Bit(26) && w.Bit(23): // vectors, post-index
		return []arch.Reg{n, m}, []arch.Reg{n}
	case w.Bit(26):
		return []arch.Reg{n}, nil
	case w.IsAtomic():
		return []arch.Reg{n, m}, []arch.Reg{d}
	case w.isPairSwap():
		return []arch.Reg{n, m, m + 1, d, d + 1}, []arch.Reg{m, m + 1}
	case w.IsLoadExclusive(), w&0x3fe00000 == 0x08c00000: // ldar
		return []arch.Reg{n}, []arch.Reg{d, w.Ra()}
	case w&0x3f000000 == 0x08000000: // stxr, stlr, cas
		return []arch.Reg{n, d, w.Ra(), m}, []arch.Reg{m}
	}
	return []arch.Reg{n, d, m}, []arch.Reg{n, d, m}
}

// Writes reports whether Operands has r among those that w writes.
func (w Word) Writes(r arch.Reg) bool {
	_, writes := w.Operands()
	return slices.Contains(writes, r)
}

// SetsSP reports whether w is a sum or a mask whose result is the stack pointer.
func (w Word) SetsSP() bool {
	isSum := w.IsAddImmediate() || w&0x1fe00000 == 0x0b200000
	return w.Rd() == arch.ARM64.SP && (isSum && !w.Bit(29) || w.IsLogicalImmediate() && w.Field(29, 2) != 3)
}
