package step

import (
	"math/bits"
	"slices"
)

// decodeARM follows the Arm Architecture Reference Manual for ARMv7-A, A5, "ARM Instruction Set Encoding". Where that
// calls a use of the pc unpredictable, it is not looked for.
func decodeARM(code []byte) (Inst, error) {
	w := le.Uint32(code)
	in := &inst32{flow: flow{size: 4}, code: slices.Clone(code[:4]), condition: min(w>>28, always)}
	fromPC, loads, distance := w>>16&15 == pc32, w>>20&1 != 0, 4*signed(w, 24)
	var err error
	switch class := w >> 25 & 7; {
	case w>>25 == 0x7d: // blx
		in.ends, in.run = true, func(c *core) bool { return c.call(c.pc + uint32(distance) + w>>24&1*2 | 1) }
	case w>>28 == 15: // vector instructions, barriers and preloads
	case w&0x0f000000 == 0x0f000000, w&0x0f9000f0 == 0x01000070, w&0x0ff000f0 == 0x07f000f0: // svc, bkpt, udf
		err = errTrap
	case w&0x0f000000 == 0x0b000000: // bl
		in.ends, in.run = true, func(c *core) bool { return c.call(c.pc + uint32(distance)) }
	case class == 5:
		in.branch(8, distance)
	case w&0x0fffffd0 == 0x012fff10:
		in.exchange(w>>5&1 != 0, w&15)
	case w&0x0fffffff == 0x0320f000:
		in.run = nothing
	case w&0x0f8002f0 == 0x01800290:
		in.reserves, in.commits = loads, !loads
	case class == 0 && w&0x90 == 0x90:
		if w&0x60 != 0 && fromPC {
			err = in.extraLiteral(w)
		}
	case class <= 1 && w&0x01900000 != 0x01000000:
		err = in.arithmetic(w)
	case class == 2, class == 3 && w&0x10 == 0:
		err = in.wordOrByte(w)
	case class == 4 && w>>pc32&1 != 0: // ldm, stm
		if in.ends = in.condition == always; !loads {
			err = errReadsPC
		}
	case class == 6 && fromPC:
		err = in.coprocessorLiteral(w)
	}
	if err != nil {
		return nil, err
	}
	return in, nil
}

// shifted returns an operand that is a register shifted by a constant (DecodeImmShift).
func (c *core) shifted(w uint32) uint32 {
	value, by := c.get(w&15), w>>7&31
	switch kind := w >> 5 & 3; {
	case kind == 0:
		return value << by
	case kind == 1:
		return value >> ((by-1)&31 + 1)
	case kind == 2:
		return uint32(int32(value) >> ((by-1)&31 + 1))
	case by == 0: // rrx
		return uint32(c.Word[State])>>29<<31 | value>>1
	}
	return bits.RotateLeft32(value, -int(by))
}

// arithmetic decodes a data-processing instruction.
func (in *inst32) arithmetic(w uint32) error {
	const sub, add, mov, mvn = 2, 4, 13, 15
	op, rn, immediate := w>>21&15, w>>16&15, w>>25&1 != 0
	in.ends = w>>12&15 == pc32 && in.condition == always
	if (rn != pc32 || op == mov || op == mvn) && (immediate || w&15 != pc32) {
		return nil
	}
	if op != sub && op != add && op != mov || w>>20&1 != 0 || !immediate && w&0x10 != 0 {
		return errReadsPC
	}
	in.run = func(c *core) bool {
		value := bits.RotateLeft32(w&0xff, -2*int(w>>8&15))
		if !immediate {
			value = c.shifted(w)
		}
		switch op {
		case sub:
			value = c.get(rn) - value
		case add:
			value += c.get(rn)
		}
		return c.set(w>>12&15, value)
	}
	return nil
}

// plainOffset is the value of the bits P and W in a transfer that leaves its base register alone.
const plainOffset, offsetBits = 1 << 24, 1<<24 | 1<<21

// wordOrByte decodes ldr, ldrb, str and strb.
func (in *inst32) wordOrByte(w uint32) error {
	rt, loads, fromPC := w>>12&15, w>>20&1 != 0, w>>16&15 == pc32
	in.ends = rt == pc32 && in.condition == always
	switch {
	case !fromPC && (loads || rt != pc32):
		return nil
	case !loads || w&offsetBits != plainOffset:
		return errReadsPC
	}
	in.run = func(c *core) bool {
		distance := w & 0xfff
		if w>>25&1 != 0 {
			distance = c.shifted(w)
		}
		return c.load(rt, c.literal(w>>23&1, distance), 4>>(w>>22&1*2), false)
	}
	return nil
}

// extraLiteral decodes ldrh, ldrsb, ldrsh and ldrd from the pc.
func (in *inst32) extraLiteral(w uint32) error {
	rt, loads, half, extend := w>>12&15, w>>20&1 != 0, w>>5&1, w>>6&1 != 0
	if w&offsetBits != plainOffset || !loads && (half != 0 || rt >= lr32) {
		return errReadsPC
	}
	in.run = func(c *core) bool {
		distance := w>>4&0xf0 | w&15
		if w>>22&1 == 0 {
			distance = c.get(w & 15)
		}
		at := c.literal(w>>23&1, distance)
		if !loads { // ldrd is encoded among the stores
			return c.loadPair(rt, rt+1, at)
		}
		return c.load(rt, at, 1<<half, extend)
	}
	return nil
}
