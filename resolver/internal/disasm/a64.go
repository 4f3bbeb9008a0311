package disasm

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
	"probescript/internal/plan"
)

// wordOf returns an instruction's encoding, or that of udf for a byte of data.
func wordOf(in Inst) a64.Word {
	if len(in.Bytes) != 4 {
		return 0
	}
	return a64.Word(word32(in.Bytes))
}

// addressTaken returns the result of an adr or adrp.
func addressTaken(in Inst) addr.Link { return addr.Link(wordOf(in).Relative(uint64(in.At))) }

func decodeARM64(at addr.Link, b []byte) Inst {
	in := Inst{At: at, Bytes: b}
	switch w := a64.Word(word32(b)); {
	case w.IsDirectBranch() && w.Bit(31):
		in.Flow, in.Target = Call, at+addr.Link(w.Distance())
	case w.IsDirectBranch():
		in.Flow, in.Target = Jump, at+addr.Link(w.Distance())
	case w.IsFlagBranch(), w.IsZeroBranch(), w.IsBitBranch(), w.IsCompareBranch():
		in.Flow, in.Target = Branch, at+addr.Link(w.Distance())
	case w&0xfeff0000 == 0xd61f0000: // br
		in.Flow = Jump
	case w&0xfeff0000 == 0xd63f0000: // blr
		in.Flow = Call
	case w&0xffff0000 == 0xd65f0000, w&0xffc0001f == 0x5500001f: // ret, retaasppc
		in.Flow = Return
	case w&0xffe0001f == 0xd4200000, w.IsUndefined(): // brk
		in.Flow = Stop
	default:
		in.Nop = w == a64.Nop
	}
	return in
}

func takenARM64(in Inst) plan.Expr {
	w := wordOf(in)
	if w.IsFlagBranch() {
		return armCondition(arch.ARM64, uint32(w&15))
	}
	if w.IsCompareBranch() {
		return nil
	}
	low, bits := w.Tested()
	zero := plan.Not(plan.Bits(plan.Reg(w.Rd()), low, bits, false))
	if w.Bit(24) {
		return plan.Not(zero)
	}
	return zero
}

// IsProtection reports whether in is the bti or the paciasp with which branch protection begins an arm64 function.
func (t *Text) IsProtection(in Inst) bool {
	w := wordOf(in)
	return t.CPU == arch.ARM64 && (w.IsBTI() || w&0xffffffbf == 0xd503233f)
}
