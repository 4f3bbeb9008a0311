package compile

import (
	"math/bits"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// A thread may sleep or be preempted inside a program, so memory for each CPU will not do. It takes a buffer from a
// pool for the length of the hit instead: its CPU's own, or if that is taken, one at random. Unlike task storage this
// allocates nothing at a hit, and does not grow with the number of threads.
const (
	poolBytes  = 2 << 20
	minBuffers = 256
	claimTries = 32
)

// The words of a scratch buffer.
const (
	atTaken     int16 = 8 * iota
	atIndex           // its index in the pool
	atCookie          // the first row of the instruction
	atVariant         // and its variant
	atSite            // the site of the running plan
	atAcc             // acc, between parts
	atWhy             // why, between parts
	atWord            // what was just read
	atUsed            // the length of the record so far
	atUnasked         // the bytes sent since the ring's level was last asked for
	atRounds          // the rounds that the plan's loops have taken
	atKey             // a slot's key: the process, then the site and the slot, 32 bits each
	atFrame           // the rest of the key
	atValue           // a slot's value: the word
	atFault           // the rest of the value: the fault, then the process's birth, 32 bits each
	atRegisters       // the registers in use, laid out as in pt_regs

	atTemps = atRegisters + 8*34            // one word for each level of an expression
	atMemo  = atTemps + 8*plan.MaxDepth + 8 // the memo, the cache and the frames of loops, a handler's variables, and then the header and the record
)

// poolSpec describes a pool whose buffers hold size bytes, and the NUL of a string that ends there.
func poolSpec(size int) MapSpec {
	class := uint32(1) << bits.Len(uint(size))
	return MapSpec{"ps_scratch", ebpf.Array, 4, class, max(poolBytes/class, minBuffers), 0}
}

// claim points scratch at a buffer that is this thread's until release, or goes to starved. It keeps R8 and R9.
func (c *compiler) claim(starved label) {
	try, taken := c.label(), c.label()
	c.emit(asm.Mov.Imm(asm.R7, claimTries), asm.FnGetSmpProcessorId.Call())
	c.mark(try)
	c.emit(asm.And.Imm(asm.R0, int32(c.pool.MaxEntries()-1)))
	c.findScratch(asm.R0, starved)
	c.takeScratch()
	c.ifImm(asm.JEq, asm.R1, 0, taken)
	c.emit(asm.FnGetPrandomU32.Call(), asm.Sub.Imm(asm.R7, 1))
	c.ifImm(asm.JNE, asm.R7, 0, try)
	if c.env.Waits {
		c.awaitScratch(starved)
	} else {
		c.jump(starved)
	}
	c.mark(taken)
	c.emit(asm.LoadMem(asm.R1, asm.RFP, -4, asm.Word), put(atIndex, asm.R1))
}

// takeScratch leaves 0 in R1 if the buffer was free, and so is now this thread's.
func (c *compiler) takeScratch() {
	c.emit(asm.Mov.Imm(asm.R1, 1), Atomic(asm.Xchg, scratch, asm.R1, asm.DWord, atTaken))
}

// release gives the buffer back. The exchange orders it after every use.
func (c *compiler) release() {
	c.emit(asm.Mov.Imm(asm.R1, 0), Atomic(asm.Xchg, scratch, asm.R1, asm.DWord, atTaken))
}

// findScratch points scratch at the buffer with this index. The verifier wants a way out for a wrong one.
func (c *compiler) findScratch(index asm.Register, wrong label) {
	c.emit(
		asm.StoreMem(asm.RFP, -4, index, asm.Word),
		asm.LoadMapPtr(asm.R1, c.pool.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, -4),
		asm.FnMapLookupElem.Call(),
	)
	c.ifImm(asm.JEq, asm.R0, 0, wrong)
	c.emit(asm.Mov.Reg(scratch, asm.R0))
}

func get(r asm.Register, at int16) asm.Instruction { return asm.LoadMem(r, scratch, at, asm.DWord) }
func put(at int16, r asm.Register) asm.Instruction { return asm.StoreMem(scratch, at, r, asm.DWord) }

// point sets r to an address in the scratch buffer.
func (c *compiler) point(r asm.Register, at int16) {
	c.emit(asm.Mov.Reg(r, scratch), asm.Add.Imm(r, int32(at)))
}

// zero clears size bytes, a multiple of 8, of the scratch buffer.
func (c *compiler) zero(at, size int16) {
	if size > 0 {
		c.emit(asm.Mov.Imm(asm.R1, 0))
	}
	for i := int16(0); i < size; i += 8 {
		c.emit(put(at+i, asm.R1))
	}
}
