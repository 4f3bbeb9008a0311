package step

import "slices"

// inst32 is an instruction of ARM or of Thumb. Only one that reads the pc, sets the link register or begins an IT block
// needs to be emulated. One that just writes the pc, as pop does, leads to the same place from a copy.
type inst32 struct {
	flow
	code []byte
	// condition is that in its encoding. One that an IT block gives it is in the registers.
	condition uint32
	// run emulates it, or reports false if its memory cannot be read. It is nil if a copy will do.
	run func(c *core) bool
}

const (
	lr32 = 14
	pc32 = 15
)

// core is a 32-bit thread in the middle of an instruction. Its Regs are already at the next one.
type core struct {
	Regs
	Machine
	// pc is what the instruction reads from that register.
	pc uint32
}

func (c *core) get(n uint32) uint32 {
	if n == pc32 {
		return c.pc
	}
	return uint32(c.Word[n])
}

// set writes a register. The low bit of a value for the pc chooses the instruction set.
func (c *core) set(n, value uint32) bool {
	if n == pc32 {
		c.Enter(At(c.Set.CPU(), uint64(value)))
	} else {
		c.Word[n] = uint64(value)
	}
	return true
}

// goTo branches, and stays in the instruction set.
func (c *core) goTo(at uint32) bool {
	c.SetPC(uint64(at &^ 1))
	return true
}

// call branches to a pointer, and leaves one to the next instruction in the link register.
func (c *core) call(pointer uint32) bool {
	c.Word[lr32] = c.PC() | c.Word[State]/ThumbBit&1
	return c.set(pc32, pointer)
}

// literal returns the address that lies at a distance from the pc, forwards if up is 1.
func (c *core) literal(up, distance uint32) uint32 {
	if up == 0 {
		distance = -distance
	}
	return c.pc&^3 + distance
}

// load reads a value of size bytes into a register.
func (c *core) load(rt, at uint32, size int, extend bool) bool {
	var word [4]byte
	if !c.Load(uint64(at), word[:size]) {
		return false
	}
	if extend {
		return c.set(rt, uint32(signed(le.Uint32(word[:]), 8*size)))
	}
	return c.set(rt, le.Uint32(word[:]))
}

func (c *core) loadPair(rt, rt2, at uint32) bool {
	return c.load(rt, at, 4, false) && c.load(rt2, at+4, 4, false)
}

func nothing(*core) bool { return true }

// branch makes it a jump by a distance from the pc, which is ahead of the instruction.
func (in *inst32) branch(ahead, distance int64) {
	in.jump, in.ends = ahead+distance, in.condition == always
	in.run = func(c *core) bool { return c.goTo(c.pc + uint32(distance)) }
}

// exchange makes it bx, or blx if it links.
func (in *inst32) exchange(links bool, rm uint32) {
	in.ends = in.condition == always
	in.run = func(c *core) bool {
		if links {
			return c.call(c.get(rm))
		}
		return c.set(pc32, c.get(rm))
	}
}

// coprocessorLiteral decodes a transfer that is relative to the pc. Both sets encode vldr alike.
func (in *inst32) coprocessorLiteral(w uint32) error {
	if w&0x0f300e00 != 0x0d100a00 {
		return errReadsPC
	}
	vd, d := w>>12&15, w>>22&1
	size, number := 4, vd<<1|d
	if w>>8&1 != 0 {
		size, number = 8, d<<4|vd
	}
	in.run = func(c *core) bool {
		value := make([]byte, size)
		return c.Load(uint64(c.literal(w>>23&1, w&0xff*4)), value) && c.SetVectors(size*int(number), value)
	}
	return nil
}

var errReadsPC = unmovable("an instruction that uses the pc in this way")

func (in *inst32) Emulate(r *Regs, m Machine) bool {
	c, condition := core{Regs: *r, Machine: m, pc: uint32(r.PC()) + 8}, in.condition
	if r.Set == Thumb {
		c.pc -= 4
	}
	if it := r.it(); it&15 != 0 { // ITAdvance
		condition = it >> 4
		if c.setIT(0); it&7 != 0 {
			c.setIT(it&0xe0 | it<<1&0x1f)
		}
	}
	c.SetPC(r.PC() + uint64(in.size))
	if r.meets(condition) && (in.run == nil || !in.run(&c)) {
		return false
	}
	*r = c.Regs
	return true
}

// Relocate leaves a copy under the condition of its IT block, since the thread takes that along.
func (in *inst32) Relocate(r *Regs, _ uint64) (Copy, bool) {
	code, next := slices.Clone(in.code), uint32(r.PC())+uint32(in.size)
	switch {
	case r.Set == ARM:
		code = le.AppendUint32(le.AppendUint32(code, 0xe51ff004), next) // ldr pc, [pc, #-4]
	case r.it()&7 != 0: // No jump leads into the rest of the block.
		return Copy{Code: append(code, thumbBkpt...), Exit: uint64(in.size)}, in.run == nil
	default:
		if in.size == 2 {
			code = le.AppendUint16(code, 0xbf00) // nop, to align the literal
		}
		code = le.AppendUint32(append(code, 0xdf, 0xf8, 0x00, 0xf0), next|1) // ldr.w pc, [pc]
	}
	return Copy{Code: code}, in.run == nil
}
