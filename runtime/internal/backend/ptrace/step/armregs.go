package step

// The places in Regs on ARM and arm64, after the general registers.
const (
	ARMPC = 32 + iota
	// State is PSTATE or the CPSR.
	State
)

// The fields of State (Arm Architecture Reference Manual, SPSR_EL1).
const (
	// ThumbBit is set in a 32-bit thread that runs Thumb code.
	ThumbBit = 1 << 5
	// itBits hold the conditions of the rest of an IT block. On arm64 two of them are BTYPE, which says that an
	// indirect branch has just been taken, and the others mean something else.
	itBits    = 0x3f<<10 | 3<<25
	btypeBits = 3 << 10
)

// always is the condition of an instruction that has none.
const always = 14

// meets evaluates an ARM condition code.
func (r *Regs) meets(condition uint32) bool {
	flag := func(bit int) bool { return r.Word[State]>>bit&1 != 0 }
	negative, zero, carry, overflow := flag(31), flag(30), flag(29), flag(28)
	even := [8]bool{zero, carry, negative, overflow, carry && !zero, negative == overflow, !zero && negative == overflow}
	return condition >= always || even[condition>>1] != (condition&1 != 0)
}

// it returns ITSTATE: the condition of this instruction in the high half, and in the low half the mask of the rest.
func (r *Regs) it() uint32 { return uint32(r.Word[State]>>8&0xfc | r.Word[State]>>25&3) }

func (r *Regs) setIT(it uint32) {
	r.Word[State] = r.Word[State]&^itBits | uint64(it&0xfc<<8|it&3<<25)
}

// Enter makes a thread go on at an address, in a set of its CPU, and forget how it came there: by an indirect branch,
// which would need a landing pad, or inside an IT block.
func (r *Regs) Enter(s Set, at uint64) {
	switch r.Set = s; s {
	case AMD64, I386:
	case ARM64:
		r.Word[State] &^= btypeBits
	case ARM:
		r.Word[State] &^= itBits | ThumbBit
	case Thumb:
		r.Word[State] = r.Word[State]&^itBits | ThumbBit
	}
	r.SetPC(at)
}

// signed extends the sign of the low bits of v.
func signed(v uint32, bits int) int64 { return int64(int32(v<<(32-bits)) >> (32 - bits)) }
