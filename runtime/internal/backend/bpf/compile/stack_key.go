package compile

import (
	"unsafe"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/plan"
)

// A plan.StackKey is a hash of the process, and of the file and the offset of each return address. The chain itself goes to the
// ring just before each new entry with that key is made in a map of tallies. Until then it lies where the record would.

// DescribesKey is the Point of a Header in the ring that a KeyedChain follows. Only its PID is set.
const DescribesKey = AsksForTable + 1

// KeyedChain is followed by the chain that a plan.StackKey stands for.
type KeyedChain struct{ Key, PC uint64 }

const (
	keyedKey     = int16(HeaderSize) + int16(unsafe.Offsetof(KeyedChain{}.Key))
	keyedPC      = int16(HeaderSize) + int16(unsafe.Offsetof(KeyedChain{}.PC))
	keyedCallers = int16(HeaderSize) + int16(unsafe.Sizeof(KeyedChain{}))
	maxKeyedSize = int32(keyedCallers) + 8*plan.MaxChain
)

// stackKey leaves the key in acc, or goes to send.
func (c *compiler) stackKey(e plan.StackKey, send label) {
	if c.env.Unwinding == nil || !isUnwindable(plan.Capture{Kind: plan.Stack, Max: e.Max, Innermost: e.Innermost}) || c.recordSize < int(maxKeyedSize) {
		c.jump(send)
		return
	}
	c.eval(e.PC, 0, send)
	c.emit(put(c.data()+keyedPC, acc), asm.Mov.Imm(asm.R1, 0))
	c.mix()
	c.emit(asm.LoadMem(asm.R1, scratch, c.header+headerPID, asm.Word))
	c.mix()
	c.emit(c.putUnwinding(unwindHash, acc), asm.Mov.Imm(asm.R1, int32(c.data()+keyedCallers)))
	c.unwind(e.Innermost, e.Max, send)
	c.emit(c.getUnwinding(acc, unwindHash), put(c.data()+keyedKey, acc))
}

// sendChain sends that of the last stackKey, or goes to full.
func (c *compiler) sendChain(full label) {
	c.callWithScratch(routine{"send_chain", func() {
		lost := c.label()
		c.findScratch(asm.R1, lost)
		c.emit(c.getUnwinding(asm.R8, unwindNext), asm.Sub.Imm(asm.R8, int32(c.data())))
		c.ifImm(asm.JGT, asm.R8, maxKeyedSize, lost)
		c.sendNotice(DescribesKey, c.data(), unix.BPF_RB_NO_WAKEUP)
		c.exit()
		c.mark(lost)
		c.ret(1)
	}})
	c.ifImm(asm.JNE, asm.R0, 0, full)
}
