package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// The kernel runs no kprobe's or tracepoint's program inside another, but does inside a uprobe's. One that was hit
// while that held the ring's lock, as in _raw_spin_unlock_irqrestore, would wait for it forever. So a thread leaves its
// id, plus 1, in a table while it sends from a uprobe, and such hits are lost instead.
const (
	senderEntries = 1024
	senderStride  = 64 // a cache line
)

var senders = MapSpec{"ps_senders", ebpf.Array, 4, senderEntries * senderStride, 1, 0}

// findSender turns the thread's id in R2 into its mark, and points R1 at its entry.
func (c *compiler) findSender() {
	c.emit(
		asm.Add.Imm32(asm.R2, 1),
		asm.Mov.Reg(asm.R3, asm.R2),
		asm.And.Imm(asm.R3, senderEntries-1),
		asm.Mul.Imm(asm.R3, senderStride),
		asm.LoadMapValue(asm.R1, c.senders.FD(), 0),
		asm.Add.Reg(asm.R1, asm.R3),
	)
}

// sending runs the code of send with the thread marked, if this is a uprobe. It keeps R4 for that, and R0 after it.
func (c *compiler) sending(send func()) {
	if c.env.Hook != Uprobe {
		send()
		return
	}
	c.emit(asm.LoadMem(asm.R2, scratch, c.header+headerTID, asm.Word))
	c.findSender()
	c.emit(asm.Mov.Reg(asm.R7, asm.R1), asm.StoreMem(asm.R7, 0, asm.R2, asm.Word))
	send()
	c.emit(asm.StoreImm(asm.R7, 0, 0, asm.Word))
}

// ifSending goes to a label if this hit is inside the sending of a uprobe's record. R8 is the ids of identify.
func (c *compiler) ifSending(to label) {
	if c.env.Hook != Uprobe {
		c.emit(asm.Mov.Reg32(asm.R2, asm.R8))
		c.findSender()
		c.emit(asm.LoadMem(asm.R1, asm.R1, 0, asm.Word))
		c.ifReg(asm.JEq, asm.R1, asm.R2, to)
	}
}
