package compile

import (
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// The cache that plan.ReadAhead describes lies in the scratch buffer: the address of each window, or 0, that of the one
// that was used last, and then their bytes. Only uprobes use it.
const (
	windowSize, windowCount = plan.WindowSize, plan.Windows
	lastWindow              = 8 * windowCount
	windowBytes             = lastWindow + 8
	windowsSize             = windowBytes + windowCount*windowSize
)

func (c *compiler) hasWindows() bool { return c.env.Hook == Uprobe }

func (c *compiler) forgetWindows() { c.zero(c.cache, windowBytes) }

// inWindow sets R1 so that a copy of the size bytes at the address R7 lies at the offset from it that it returns. That address is
// past the null page. It goes to missed if they lie in two windows, or cannot be read without sleeping.
func (c *compiler) inWindow(size int32, missed label) (offset int16) {
	held, found := c.label(), c.label()
	// tag points R2 at the window's address, less the cache's offset, and sets R3 to what that should be.
	tag := func() {
		c.emit(asm.Mov.Reg(asm.R2, asm.R7), asm.RSh.Imm(asm.R2, int32(bits.TrailingZeros(windowSize/8))), asm.And.Imm(asm.R2, 8*(windowCount-1)))
		c.emit(asm.Add.Reg(asm.R2, scratch), asm.Mov.Reg(asm.R3, asm.R7), asm.And.Imm(asm.R3, -windowSize))
	}
	locate := func(address asm.Register) {
		c.emit(asm.Mov.Reg(asm.R1, address), asm.And.Imm(asm.R1, windowCount*windowSize-1), asm.Add.Reg(asm.R1, scratch))
	}
	c.emit(get(asm.R1, c.cache+lastWindow), asm.Xor.Reg(asm.R1, asm.R7))
	c.ifImm(asm.JLE, asm.R1, windowSize-size, found)
	c.emit(asm.And.Imm(asm.R1, windowSize-1))
	c.ifImm(asm.JGT, asm.R1, windowSize-size, missed)
	tag()
	c.emit(asm.LoadMem(asm.R1, asm.R2, c.cache, asm.DWord))
	c.ifReg(asm.JEq, asm.R1, asm.R3, held)
	c.emit(asm.Mov.Imm(asm.R1, 0), asm.StoreMem(asm.R2, c.cache, asm.R1, asm.DWord), put(c.cache+lastWindow, asm.R1))
	locate(asm.R3)
	c.emit(asm.Add.Imm(asm.R1, int32(c.cache+windowBytes)), asm.Mov.Imm(asm.R2, windowSize), asm.FnProbeReadUser.Call())
	c.ifImm(asm.JNE, asm.R0, 0, missed)
	tag()
	c.emit(asm.StoreMem(asm.R2, c.cache, asm.R3, asm.DWord))
	c.mark(held)
	c.emit(put(c.cache+lastWindow, asm.R3))
	c.mark(found)
	locate(asm.R7)
	return c.cache + windowBytes
}

// copyFromWindow copies size bytes from the address R7 to R8 and goes to copied, if the cache can serve them.
func (c *compiler) copyFromWindow(size int32, copied label) {
	missed := c.label()
	c.ifImm(asm.JLT, asm.R7, plan.NullPage, missed)
	offset := c.inWindow(size, missed)
	for at, width := int32(0), int32(8); at < size; at += width {
		for width > size-at {
			width /= 2
		}
		c.emit(asm.LoadMem(asm.R2, asm.R1, offset+int16(at), sizes[uint8(width)]), asm.StoreMem(asm.R8, int16(at), asm.R2, sizes[uint8(width)]))
	}
	c.emit(asm.Mov.Imm(acc, size), asm.Mov.Imm(why, int32(plan.OK)))
	c.jump(copied)
	c.mark(missed)
}
