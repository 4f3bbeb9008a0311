package a64

// Nop is the instruction nop.
const Nop Word = 0xd503201f

// IsBTI reports whether w is a landing pad for indirect branches.
func (w Word) IsBTI() bool { return w&^0xc0 == 0xd503241f }

// IsException reports whether w is svc, brk or the like.
func (w Word) IsException() bool { return w>>24 == 0xd4 }

// IsUndefined reports whether w is udf.
func (w Word) IsUndefined() bool { return w>>16 == 0 }

// IsDirectBranch reports whether w is b or, with bit 31, bl.
func (w Word) IsDirectBranch() bool { return w&0x7c000000 == 0x14000000 }

// IsRegisterBranch reports whether w is br, blr, ret or one of their kin that authenticate.
func (w Word) IsRegisterBranch() bool { return w&0xfe000000 == 0xd6000000 }

// IsFlagBranch reports whether w is b.cond.
func (w Word) IsFlagBranch() bool { return w>>24 == 0x54 }

// IsZeroBranch reports whether w is cbz or, with bit 24, cbnz.
func (w Word) IsZeroBranch() bool { return w&0x7e000000 == 0x34000000 }

// IsBitBranch reports whether w is tbz or, with bit 24, tbnz.
func (w Word) IsBitBranch() bool { return w&0x7e000000 == 0x36000000 }

// IsCompareBranch reports whether w is cbgt or one of its kin, which compare two operands (FEAT_CMPBR).
func (w Word) IsCompareBranch() bool { return w&0x7e000000 == 0x74000000 }

// Tested returns the bits of Rd that a branch on zero or on a bit looks at.
func (w Word) Tested() (low, bits int) {
	if w.IsBitBranch() {
		return w.Field(31, 1)<<5 | w.Field(19, 5), 1
	}
	return 0, 32 << w.Field(31, 1)
}

// Distance returns how many bytes from w lies the target of a direct or conditional branch, or a literal.
func (w Word) Distance() int64 {
	switch {
	case w.IsDirectBranch():
		return 4 * w.signed(0, 26)
	case w.IsBitBranch():
		return 4 * w.signed(5, 14)
	case w.IsCompareBranch():
		return 4 * w.signed(5, 9)
	}
	return 4 * w.signed(5, 19)
}
