package compile

import (
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// The cache that plan.ReadAhead describes lies in the scratch buffer: the address of each window, or 0, and then their bytes.
// Only uprobes use it.
const (
	windowSize, windowCount = plan.WindowSize, plan.Windows
	windowsSize             = windowCount * (8 + windowSize)
)

func (c *compiler) hasWindows() bool { return c.env.Hook == Uprobe }

func (c *compiler) forgetWindows() { c.zero(c.cache, 8*windowCount) }

// inWindow points R1 at a copy of the size bytes at the address R7, which is past the null page. It goes to missed if they lie in
// two windows, or cannot be read without sleeping.
func (c *compiler) inWindow(size int32, missed label) {
	held, bytes := c.label(), c.cache+8*windowCount
	// tag points R2 at the window's address, less the cache's offset, and sets R3 to what that should be.
	tag := func() {
		c.emit(asm.Mov.Reg(asm.R1, asm.R7), asm.RSh.Imm(asm.R1, int32(bits.TrailingZeros(windowSize/8))), asm.And.Imm(asm.R1, 8*(windowCount-1)))
		c.emit(asm.Mov.Reg(asm.R2, scratch), asm.Add.Reg(asm.R2, asm.R1), asm.Mov.Reg(asm.R3, asm.R7), asm.And.Imm(asm.R3, -windowSize))
	}
	// locate points R1 at the copy of the byte at the address r.
	locate := func(r asm.Register) {
		c.point(asm.R1, bytes)
		c.emit(asm.Mov.Reg(asm.R2, r), asm.And.Imm(asm.R2, windowCount*windowSize-1), asm.Add.Reg(asm.R1, asm.R2))
	}
	c.emit(asm.Mov.Reg(asm.R1, asm.R7), asm.And.Imm(asm.R1, windowSize-1))
	c.ifImm(asm.JGT, asm.R1, windowSize-size, missed)
	tag()
	c.emit(asm.LoadMem(asm.R1, asm.R2, c.cache, asm.DWord))
	c.ifReg(asm.JEq, asm.R1, asm.R3, held)
	c.emit(asm.Mov.Imm(asm.R1, 0), asm.StoreMem(asm.R2, c.cache, asm.R1, asm.DWord))
	locate(asm.R3)
	c.emit(asm.Mov.Imm(asm.R2, windowSize), asm.FnProbeReadUser.Call())
	c.ifImm(asm.JNE, asm.R0, 0, missed)
	tag()
	c.emit(asm.StoreMem(asm.R2, c.cache, asm.R3, asm.DWord))
	c.mark(held)
	locate(asm.R7)
}

// copyFromWindow copies size bytes from the address R7 to R8 and goes to copied, if the cache can serve them.
func (c *compiler) copyFromWindow(size int32, copied label) {
	missed := c.label()
	c.ifImm(asm.JLT, asm.R7, plan.NullPage, missed)
	c.inWindow(size, missed)
	for at, width := int32(0), int32(8); at < size; at += width {
		for width > size-at {
			width /= 2
		}
		c.emit(asm.LoadMem(asm.R2, asm.R1, int16(at), sizes[uint8(width)]), asm.StoreMem(asm.R8, int16(at), asm.R2, sizes[uint8(width)]))
	}
	c.emit(asm.Mov.Imm(acc, size), asm.Mov.Imm(why, int32(plan.OK)))
	c.jump(copied)
	c.mark(missed)
}
