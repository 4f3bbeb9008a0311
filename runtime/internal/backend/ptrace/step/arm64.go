package step

import (
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
)

// arm64Inst is an A64 instruction.
type arm64Inst struct {
	flow
	word a64.Word
	// run emulates it and returns where to go on, or reports false and changes nothing. It is nil if a copy will do.
	run func(r *Regs, m Machine) (next uint64, ok bool)
}

// x reads a register where the number 31 means zero, as it does in every instruction that is emulated.
func (r *Regs) x(n arch.Reg) uint64 {
	if n == a64.Zero {
		return 0
	}
	return r.Word[n]
}

func (r *Regs) setX(n arch.Reg, value uint64) {
	if n != a64.Zero {
		r.Word[n] = value
	}
}

func decodeARM64(code []byte) (Inst, error) {
	w := a64.Word(le.Uint32(code))
	in := &arm64Inst{flow: flow{size: 4}, word: w}
	switch {
	case w.IsException(), w.IsUndefined():
		return nil, errTrap
	case w&0xfefff800 == 0xd63f0800:
		return nil, unmovable("a call that authenticates its pointer")
	case w.IsDirectBranch():
		in.transfer(w.Bit(31), func(r *Regs) uint64 { return r.PC() + uint64(w.Distance()) })
		if !w.Bit(31) {
			in.jump = w.Distance()
		}
	case w&0xff9ffc1f == 0xd61f0000: // br, blr, ret
		in.transfer(w.Bit(21), func(r *Regs) uint64 { return r.x(w.Rn()) })
	case w.IsRegisterBranch(): // those that authenticate
		in.ends = true
	case w.IsFlagBranch():
		in.branch(w.Distance(), func(r *Regs) bool { return r.meets(uint32(w & 15)) })
	case w.IsZeroBranch(), w.IsBitBranch():
		low, bits := w.Tested()
		in.branch(w.Distance(), func(r *Regs) bool { return (r.x(w.Rd())>>low<<(64-bits) != 0) == w.Bit(24) })
	case w&0x7e000000 == 0x74000000:
		return nil, unmovable("an instruction that compares two values and branches")
	case w.IsADR():
		in.run = func(r *Regs, _ Machine) (uint64, bool) {
			r.setX(w.Rd(), w.Relative(r.PC()))
			return r.PC() + 4, true
		}
	case w == a64.Nop, w.IsBTI(), w>>24 == 0xd8: // prfm of a literal
		in.branch(0, func(*Regs) bool { return false })
	case w.IsLiteralLoad():
		if w>>30 == 3 {
			return nil, errInvalid
		}
		in.run = in.loadLiteral
	default:
		in.reserves, in.commits = w.IsLoadExclusive(), w.IsStoreExclusive()
	}
	return in, nil
}

func (in *arm64Inst) transfer(links bool, target func(*Regs) uint64) {
	in.ends = true
	in.run = func(r *Regs, _ Machine) (uint64, bool) {
		next := target(r)
		if links {
			r.Word[a64.Link] = r.PC() + 4
		}
		return next, true
	}
}

func (in *arm64Inst) branch(distance int64, taken func(*Regs) bool) {
	in.jump = distance
	in.run = func(r *Regs, _ Machine) (uint64, bool) {
		if taken(r) {
			return r.PC() + uint64(in.jump), true
		}
		return r.PC() + 4, true
	}
}

func (in *arm64Inst) loadLiteral(r *Regs, m Machine) (uint64, bool) {
	const signedWord = 2 // ldrsw
	var value [16]byte
	w, next := in.word, r.PC()+4
	at, opc, rt := r.PC()+uint64(w.Distance()), w>>30, w.Rd()
	if w.Bit(26) {
		return next, m.Load(at, value[:4<<opc]) && m.SetVectors(16*int(rt), value[:])
	}
	if !m.Load(at, value[:4<<(opc&1)]) {
		return 0, false
	}
	if r.setX(rt, le.Uint64(value[:])); opc == signedWord {
		r.setX(rt, uint64(int32(r.x(rt))))
	}
	return next, true
}

func (in *arm64Inst) Emulate(r *Regs, m Machine) bool {
	if in.run == nil {
		return false
	}
	next, ok := in.run(r, m)
	if ok {
		r.Enter(ARM64, next)
	}
	return ok
}

// Relocate needs no landing pad: a copy lies in memory that is not guarded, and goes back by a direct branch.
func (in *arm64Inst) Relocate(r *Regs, to uint64) (Copy, bool) {
	code, words := le.AppendUint32(nil, uint32(in.word)), int64(r.PC()-to)/4
	if words != signed(uint32(words), 26) { // A longer jump would take a register.
		return Copy{Code: append(code, brk...), Exit: 4}, in.run == nil
	}
	return Copy{Code: le.AppendUint32(code, 0x14000000|uint32(words)&(1<<26-1))}, in.run == nil
}
