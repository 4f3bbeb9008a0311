package step

import "slices"

// decodeThumb follows the Arm Architecture Reference Manual for ARMv7-A, A6, "Thumb Instruction Set Encoding". Where
// that calls a use of the pc unpredictable, it is not looked for.
func decodeThumb(code []byte) (Inst, error) {
	in, h := &inst32{flow: flow{size: 2}, condition: always}, uint32(le.Uint16(code))
	var err error
	switch {
	case h>>11 < 0x1d:
		err = in.narrow(h)
	case len(code) < 4:
		err = errInvalid
	default:
		in.size = 4
		err = in.wide(h, uint32(le.Uint16(code[2:])))
	}
	if err != nil {
		return nil, err
	}
	in.code = slices.Clone(code[:in.size])
	return in, nil
}

func (in *inst32) narrow(h uint32) error {
	rd, rm := h>>4&8|h&7, h>>3&15 // of the instructions that can name any register
	switch {
	case h>>9 == 0xde>>1, h>>8 == 0xbe, h>>6 == 0xba80>>6: // udf, svc, bkpt, hlt
		return errTrap
	case h>>12 == 0xd: // b.cond
		in.condition = h >> 8 & 15
		in.branch(4, 2*signed(h, 8))
	case h>>11 == 0x1c: // b
		in.branch(4, 2*signed(h, 11))
	case h&0xf500 == 0xb100: // cbz, cbnz
		distance := h>>9&1<<6 | h>>3&31<<1
		in.jump = 4 + int64(distance)
		in.run = func(c *core) bool { return (c.get(h&7) != 0) != (h>>11&1 != 0) || c.goTo(c.pc+distance) }
	case h>>8 == 0x47:
		in.exchange(h>>7&1 != 0, rm)
	case h&0xfd00 == 0x4400 && (rd == pc32 || rm == pc32): // add, mov
		in.ends = rd == pc32
		in.run = func(c *core) bool {
			value := c.get(rm)
			if h>>8 == 0x44 {
				value += c.get(rd)
			}
			if rd == pc32 {
				return c.goTo(value)
			}
			return c.set(rd, value)
		}
	case h>>11 == 0x09: // ldr
		in.run = func(c *core) bool { return c.load(h>>8&7, c.literal(1, h&0xff*4), 4, false) }
	case h>>11 == 0x14: // adr
		in.run = func(c *core) bool { return c.set(h>>8&7, c.literal(1, h&0xff*4)) }
	case h == 0xbf00:
		in.run = nothing
	case h>>8 == 0xbf && h&15 != 0: // it
		in.run = func(c *core) bool {
			c.setIT(h & 0xff)
			return true
		}
	case h>>8 == 0xbd: // pop {…, pc}
		in.ends = true
	}
	return nil
}

func (in *inst32) wide(first, second uint32) error {
	rt, up := second>>12, first>>7&1
	switch {
	case first>>11 == 0x1e && second>>15 != 0:
		return in.wideBranch(first, second)
	case first&0xfbff == 0xf20f, first&0xfbff == 0xf2af: // adr, forwards and backwards
		distance := first>>10&1<<11 | second>>12<<8 | second&0xff
		in.run = func(c *core) bool { return c.set(second>>8&15, c.literal(up^1, distance)) }
	case first&0xfe1f == 0xf81f: // the loads of a literal
		size := 1 << (first >> 5 & 3)
		in.run = func(c *core) bool { return c.load(rt, c.literal(up, second&0xfff), size, first>>8&1 != 0) }
		if size > 4 {
			return errInvalid
		} else if in.ends = rt == pc32 && size == 4; rt == pc32 && size < 4 { // pld, pli
			in.run = nothing
		}
	case first&0xff7f == 0xe95f: // ldrd
		in.run = func(c *core) bool { return c.loadPair(rt, second>>8&15, c.literal(up, second&0xff*4)) }
	case first&0xfff0 == 0xe8d0 && second&0xffe0 == 0xf000: // tbb, tbh
		half := second >> 4 & 1
		in.ends, in.run = true, func(c *core) bool {
			var entry [2]byte
			return c.Load(uint64(c.get(first&15)+c.get(second&15)<<half), entry[:1<<half]) && c.goTo(c.pc+2*uint32(le.Uint16(entry[:])))
		}
	case first&0xffe0 == 0xe840, first&0xffe0 == 0xe8c0 && second&0x40 != 0:
		in.reserves, in.commits = first>>4&1 != 0, first>>4&1 == 0
	case first&0xfe0f == 0xec0f:
		return in.coprocessorLiteral(first<<16 | second)
	case first&0xfe50 == 0xe810 && second>>pc32 != 0, first&0xff70 == 0xf850 && rt == pc32: // ldm and ldr into the pc
		in.ends = true
	}
	return nil
}

// wideBranch decodes the group "Branches and miscellaneous control".
func (in *inst32) wideBranch(first, second uint32) error {
	sign, j1, j2 := first>>10&1, second>>13&1, second>>11&1
	far := 2 * signed(sign<<23|(j1^sign^1)<<22|(j2^sign^1)<<21|first&0x3ff<<11|second&0x7ff, 24)
	switch kind := second & 0x5000; {
	case kind == 0x5000: // bl
		in.ends, in.run = true, func(c *core) bool { return c.call(c.pc + uint32(far) | 1) }
	case kind == 0x4000: // blx
		in.ends, in.run = true, func(c *core) bool { return c.call(c.literal(1, uint32(far))) }
	case kind == 0x1000:
		in.branch(4, far)
	case first>>6&15 < always:
		in.condition = first >> 6 & 15
		in.branch(4, 2*signed(sign<<19|j2<<18|j1<<17|first&0x3f<<11|second&0x7ff, 20))
	case first&0xffe0 == 0xf7e0: // hvc, smc, udf
		return errTrap
	}
	return nil
}
