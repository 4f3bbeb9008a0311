package step

// arm64Inst is an A64 instruction (Arm Architecture Reference Manual, C4.1, "A64 instruction set encoding").
type arm64Inst struct {
	flow
	word uint32
	// run emulates it and returns where to go on, or reports false and changes nothing. It is nil if a copy will do.
	run func(r *Regs, m Machine) (next uint64, ok bool)
}

// The registers of arm64 that are special. Where an instruction here names the last, it is not the stack pointer.
const (
	linkRegister = 30
	zeroRegister = 31
)

func (r *Regs) x(n uint32) uint64 {
	if n == zeroRegister {
		return 0
	}
	return r.Word[n]
}

func (r *Regs) setX(n uint32, value uint64) {
	if n != zeroRegister {
		r.Word[n] = value
	}
}

func decodeARM64(code []byte) (Inst, error) {
	w := le.Uint32(code)
	in, rt := &arm64Inst{flow: flow{size: 4}, word: w}, w&31
	nonzero := w>>24&1 != 0
	switch {
	case w>>24 == 0xd4, w>>16 == 0: // svc, brk and the like; udf
		return nil, errTrap
	case w&0xfefff800 == 0xd63f0800:
		return nil, unmovable("a call that authenticates its pointer")
	case w&0x7c000000 == 0x14000000: // b, bl
		in.transfer(w>>31 != 0, func(r *Regs) uint64 { return r.PC() + uint64(4*signed(w, 26)) })
		if w>>31 == 0 {
			in.jump = 4 * signed(w, 26)
		}
	case w&0xff9ffc1f == 0xd61f0000: // br, blr, ret
		in.transfer(w>>21&1 != 0, func(r *Regs) uint64 { return r.x(w >> 5 & 31) })
	case w&0xfe000000 == 0xd6000000: // those that authenticate
		in.ends = true
	case w>>24 == 0x54: // b.cond
		in.branch(signed(w>>5, 19), func(r *Regs) bool { return r.meets(w & 15) })
	case w&0x7e000000 == 0x34000000: // cbz, cbnz
		in.branch(signed(w>>5, 19), func(r *Regs) bool { return (r.x(rt)<<(32-w>>31*32) != 0) == nonzero })
	case w&0x7e000000 == 0x36000000: // tbz, tbnz
		in.branch(signed(w>>5, 14), func(r *Regs) bool { return (r.x(rt)>>(w>>31<<5|w>>19&31)&1 != 0) == nonzero })
	case w&0x7e000000 == 0x74000000:
		return nil, unmovable("an instruction that compares two values and branches")
	case w&0x1f000000 == 0x10000000: // adr, adrp
		distance, shift := uint64(signed(w>>5<<2|w>>29&3, 21)), w>>31*12
		in.run = func(r *Regs, _ Machine) (uint64, bool) {
			r.setX(rt, (r.PC()>>shift+distance)<<shift)
			return r.PC() + 4, true
		}
	case w == 0xd503201f, w&^0xc0 == 0xd503241f, w>>24 == 0xd8: // nop, bti, prfm of a literal
		in.branch(0, func(*Regs) bool { return false })
	case w&0x3b000000 == 0x18000000:
		if w>>30 == 3 {
			return nil, errInvalid
		}
		in.run = in.loadLiteral
	case w&0x3f800000 == 0x08000000 && (w>>31 != 0 || w>>21&1 == 0): // the exclusives, and not casp
		in.reserves, in.commits = w>>22&1 != 0, w>>22&1 == 0
	}
	return in, nil
}

func (in *arm64Inst) transfer(links bool, target func(*Regs) uint64) {
	in.ends = true
	in.run = func(r *Regs, _ Machine) (uint64, bool) {
		next := target(r)
		if links {
			r.Word[linkRegister] = r.PC() + 4
		}
		return next, true
	}
}

func (in *arm64Inst) branch(words int64, taken func(*Regs) bool) {
	in.jump = 4 * words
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
	at, opc, rt := r.PC()+uint64(4*signed(w>>5, 19)), w>>30, w&31
	if w>>26&1 != 0 {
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
	code, words := le.AppendUint32(nil, in.word), int64(r.PC()-to)/4
	if words != signed(uint32(words), 26) { // A longer jump would take a register.
		return Copy{Code: append(code, brk...), Exit: 4}, in.run == nil
	}
	return Copy{Code: le.AppendUint32(code, 0x14000000|uint32(words)&(1<<26-1))}, in.run == nil
}
