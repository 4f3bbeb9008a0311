package compile

import "github.com/cilium/ebpf/asm"

// digestBlock is how many bytes a digest takes in one round. A scratch buffer has as many to spare after its record.
const digestBlock = 256

// digest leaves in acc a hash of the record's bytes, from the offset that a word of the scratch buffer holds up to atUsed.
// It overwrites the first two temps, and some of the free heap.
func (c *compiler) digest(start int16) {
	at, sum := temp(0), temp(1)
	// last is the greatest offset at which a block fits, for the verifier's sake.
	last := int32(c.pool.ValueSize()) - int32(c.data()) - digestBlock
	block := routine{"digest_block", func() {
		const odd = -0x61c8864680b583eb // 2^64 over the golden ratio
		leave := c.label()
		c.emit(asm.LoadMem(asm.R1, asm.R2, 0, asm.DWord))
		c.findScratch(asm.R1, leave)
		c.emit(get(asm.R1, at))
		c.ifImm(asm.JGT, asm.R1, last, leave)
		c.point(asm.R2, c.data())
		c.emit(asm.Add.Reg(asm.R2, asm.R1), asm.Add.Imm(asm.R1, digestBlock), put(at, asm.R1), get(acc, sum), asm.LoadImm(asm.R3, odd, asm.DWord))
		// Each step is reversible, so a change to one word always shows. The words are mixed apart from the sum, and so in parallel.
		for i := int16(0); i < digestBlock; i += 8 {
			c.emit(asm.LoadMem(asm.R1, asm.R2, i, asm.DWord), asm.Mul.Reg(asm.R1, asm.R3), asm.HostTo(asm.BE, asm.R1, asm.DWord))
			c.emit(asm.Mul.Reg(acc, asm.R3), asm.Add.Reg(acc, asm.R1))
		}
		c.emit(put(sum, acc))
		c.ret(0)
		c.mark(leave)
		c.ret(1)
	}}
	c.emit(get(asm.R1, start), put(at, asm.R1), get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, 0))
	c.call(routine{"digest", func() {
		leave := c.label()
		c.callbacks = append(c.callbacks, block)
		c.findScratch(asm.R1, leave)
		c.emit(get(asm.R1, atUsed))
		c.ifImm(asm.JGT, asm.R1, last, leave)
		c.point(asm.R2, c.data())
		c.emit(put(sum, asm.R1), asm.Add.Reg(asm.R2, asm.R1), asm.Mov.Imm(asm.R3, 0))
		for i := int16(0); i < digestBlock; i += 8 {
			c.emit(asm.StoreMem(asm.R2, i, asm.R3, asm.DWord))
		}
		c.emit(get(asm.R2, at), asm.Sub.Reg(asm.R1, asm.R2), asm.Add.Imm(asm.R1, digestBlock-1), asm.Div.Imm(asm.R1, digestBlock))
		c.callLoop(block.name)
		c.mark(leave)
		c.ret(0)
	}})
	c.emit(get(acc, sum))
}
