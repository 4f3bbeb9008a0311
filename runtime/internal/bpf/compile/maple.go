package compile

import "github.com/cilium/ebpf/asm"

// A process's mappings are in a maple tree from Linux 6.1 (lib/maple_tree.c). bpf_find_vma would search that, but it gives up
// whenever a thread holds the lock or waits for it, so programs walk the tree themselves.

// MapleNode has the offsets of the two arrays in one kind of node. A slot is for the addresses up to its pivot, and the
// last has none.
type MapleNode struct{ Pivots, Slots int32 }

// The low byte of a pointer to a node has its kind, an enum maple_type.
const (
	mapleKindShift, mapleKindMask           = 3, 0xf
	mapleLeaf, mapleRange, mapleRangeAndGap = 1, 2, 3
	// maxMapleSteps is enough for 16 levels of 16 slots.
	maxMapleSteps = 256
)

// The context of a walk. It lies just below the memory that its visitor gets.
const (
	walkAddress = -8 * (iota + 1)
	walkNode
	walkIndex // in bytes
	walkSize  = -walkIndex
)

// withMapping runs a visitor, which addVisitor has added, if a mapping of the current process holds the address in a register.
// The visitor gets the memory at an offset in the stack, and the walkSize bytes below that are overwritten. It keeps R6 to R9.
func (c *compiler) withMapping(m Memory, at asm.Register, visitor string, memory int16) {
	c.emit(asm.StoreMem(asm.RFP, memory+walkAddress, at, asm.DWord), asm.FnGetCurrentTask.Call())
	c.peek(m.Space, asm.DWord)
	c.peek(m.Tree, asm.DWord)
	c.emit(
		asm.StoreMem(asm.RFP, memory+walkNode, asm.R0, asm.DWord),
		asm.Mov.Imm(asm.R4, 0), asm.StoreMem(asm.RFP, memory+walkIndex, asm.R4, asm.DWord),
		asm.Mov.Imm(asm.R1, maxMapleSteps), address(asm.R2, visitor),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, int32(memory)),
		asm.FnLoop.Call(),
	)
}

// addVisitor adds the callback that looks at one pivot in each round. At the end of the walk it runs visit, with the
// vm_area_struct in R6 and the memory in R7. That may jump to done.
func (c *compiler) addVisitor(m Memory, name string, visit func(done label)) {
	c.callbacks = append(c.callbacks, routine{name, func() {
		const node, walk, kind, index = asm.R6, asm.R7, asm.R8, asm.R9
		withGaps, descend, atLeaf, done := c.label(), c.label(), c.label(), c.label()
		c.emit(
			asm.Mov.Reg(walk, asm.R2), asm.LoadMem(index, walk, walkIndex, asm.DWord), asm.LoadMem(node, walk, walkNode, asm.DWord),
			asm.Mov.Reg(kind, node), asm.RSh.Imm(kind, mapleKindShift), asm.And.Imm(kind, mapleKindMask),
			asm.And.Imm(node, ^0xff), asm.Add.Reg(node, index),
		)
		c.ifImm(asm.JEq, kind, mapleRangeAndGap, withGaps)
		c.ifImm(asm.JLT, kind, mapleLeaf, done)
		c.ifImm(asm.JGT, kind, mapleRange, done)
		c.passPivot(m.Range)
		c.jump(descend)
		c.mark(withGaps)
		c.passPivot(m.RangeAndGap)

		c.mark(descend)
		c.ifImm(asm.JEq, kind, mapleLeaf, atLeaf)
		c.emit(asm.StoreMem(walk, walkNode, asm.R0, asm.DWord), asm.And.Imm(index, 0), asm.StoreMem(walk, walkIndex, index, asm.DWord))
		c.ret(0)

		c.mark(atLeaf)
		c.emit(asm.Mov.Reg(node, asm.R0), asm.LoadMem(asm.R8, walk, walkAddress, asm.DWord))
		c.peek(m.Start, asm.DWord)
		c.ifReg(asm.JGT, asm.R0, asm.R8, done)
		c.emit(asm.Mov.Reg(asm.R0, node))
		c.peek(m.End, asm.DWord) // which gives 0 for an empty slot
		c.ifReg(asm.JLE, asm.R0, asm.R8, done)
		visit(done)
		c.mark(done)
		c.ret(1)
	}})
}

// passPivot ends the round if the address is past the current pivot, and otherwise leaves that pivot's slot in R0.
func (c *compiler) passPivot(n MapleNode) {
	const node, walk, index = asm.R6, asm.R7, asm.R9
	take, pass := c.label(), c.label()
	c.ifImm(asm.JGE, index, n.Slots-n.Pivots, take)
	c.emit(asm.Mov.Reg(asm.R0, node))
	c.peek(n.Pivots, asm.DWord)
	c.emit(asm.LoadMem(asm.R1, walk, walkAddress, asm.DWord))
	c.ifReg(asm.JGE, asm.R0, asm.R1, take)
	c.ifImm(asm.JNE, asm.R0, 0, pass)
	c.ifImm(asm.JNE, index, 0, take) // a later pivot of 0 ends a node that is not full
	c.mark(pass)
	c.emit(asm.Add.Imm(index, 8), asm.StoreMem(walk, walkIndex, index, asm.DWord))
	c.ret(0)
	c.mark(take)
	c.emit(asm.Mov.Reg(asm.R0, node))
	c.peek(n.Slots, asm.DWord)
}

// IsMapped returns a program that gives 1 if it finds a mapping at an address of its caller. It shows that the walk suits the kernel.
func IsMapped(m Memory, at uint64) asm.Instructions {
	const visitor, found = "note_mapping", stackPeeked - 8
	c := &compiler{}
	c.emit(asm.Mov.Imm(asm.R6, 0), asm.StoreMem(asm.RFP, found, asm.R6, asm.DWord), asm.LoadImm(asm.R6, int64(at), asm.DWord))
	c.withMapping(m, asm.R6, visitor, found)
	c.emit(asm.LoadMem(asm.R0, asm.RFP, found, asm.DWord), asm.Return())
	c.addVisitor(m, visitor, func(label) { c.emit(asm.Mov.Imm(asm.R0, 1), asm.StoreMem(asm.R7, 0, asm.R0, asm.DWord)) })
	return c.link()
}
