package step

import "slices"

func (in *x86Inst) Relocate(r *Regs, to uint64) (Copy, bool) {
	from := r.PC()
	next := from + uint64(in.Size)
	a := assembler{at: to, long: in.long, code: slices.Clone(in.code)}
	if in.FromPC {
		field := a.code[in.Length+1:]
		distance := int64(int32(le.Uint32(field))) + int64(from-to)
		if distance != int64(int32(distance)) {
			return Copy{}, false
		}
		le.PutUint32(field, uint32(distance))
	}
	switch in.kind {
	case call:
		a.code = []byte{0x50} // push %ax, for its room
		a.setStack(0, next)
		a.jump(in.target(from))
	case callIndirect:
		a.code[in.Length] ^= (2 ^ 6) << 3         // push the operand instead
		a.code = append(a.code, 0xff, 0x34, 0x24) // push (%sp)
		a.setStack(1, next)
		a.code = append(a.code, 0xc3) // ret
	case loop:
		a.jump(next)
		a.code[in.Size-1] = byte(len(a.code) - in.Size)
		a.jump(in.target(from))
	default:
		a.jump(next)
	}
	return Copy{Code: a.code}, true
}

// assembler appends instructions that change no flags to code that will lie at an address.
type assembler struct {
	at   uint64
	long bool
	code []byte
}

func (a *assembler) jump(to uint64) {
	if a.long {
		a.code = le.AppendUint64(append(a.code, 0xff, 0x25, 0, 0, 0, 0), to) // jmp *0(%rip)
		return
	}
	end := a.at + uint64(len(a.code)) + 5
	a.code = le.AppendUint32(append(a.code, 0xe9), uint32(to-end))
}

// setStack stores a value in the nth word of the stack.
func (a *assembler) setStack(n byte, value uint64) {
	store := func(offset byte, half uint64) { // movl $half, offset(%sp)
		a.code = le.AppendUint32(append(a.code, 0xc7, 0x44, 0x24, offset), uint32(half))
	}
	if !a.long {
		store(4*n, value)
		return
	}
	store(8*n, value)
	store(8*n+4, value>>32)
}
