package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// A process's mappings are in a maple tree from Linux 6.1 (lib/maple_tree.c). bpf_find_vma would search that, but it gives up
// whenever a thread holds the lock or waits for it, so programs walk the tree themselves.

// Memory has the offsets that lead from a task to its mappings and its descriptors, and from those to their files.
type Memory struct {
	// These are in struct vm_area_struct,
	Start, End, Flags, PageOffset, File, Anon int32
	// these in struct file and struct inode,
	FileInode, InodeNumber int32
	// these are task_struct.mm, and the flags and the root of the tree of mappings in that,
	Space, SpaceFlags, Tree int32
	// and these are task_struct.files, files_struct.fdt and fdtable.fd.
	Files, FileTable, Descriptors int32
	// Range and RangeAndGap are struct maple_range_64 and struct maple_arange_64.
	Range, RangeAndGap MapleNode
}

// MapleNode has the offsets of the two arrays in one kind of node. A slot is for the addresses up to its pivot, and the
// last has none.
type MapleNode struct{ Pivots, Slots int32 }

// The low byte of a pointer to a node has its kind, an enum maple_type.
const (
	mapleKindShift, mapleKindMask           = 3, 0xf
	mapleLeaf, mapleRange, mapleRangeAndGap = 1, 2, 3
	// maxMapleSteps is enough for some thousands of mappings in one range.
	maxMapleSteps = 1 << 16
)

// The context of a walk. It lies just below the memory that its visitor gets.
const (
	walkAddress = -8 * (iota + 1)
	walkEnd
	walkRoot
	walkNode
	walkIndex // in bytes
	walkLast  // the last address of walkNode
)

// eachMapping runs a visitor, which addVisitor has added, on the current process's mappings between the addresses in two
// registers. The visitor gets the memory at an offset in the stack, and the context below that is overwritten. It keeps R6 to R9.
func (c *compiler) eachMapping(m Memory, start, end asm.Register, visitor string, memory int16) {
	c.emit(
		asm.StoreMem(asm.RFP, memory+walkAddress, start, asm.DWord), asm.StoreMem(asm.RFP, memory+walkEnd, end, asm.DWord),
		asm.FnGetCurrentTask.Call(),
	)
	c.peek(m.Space, asm.DWord)
	c.peek(m.Tree, asm.DWord)
	c.emit(asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, int32(memory)), asm.StoreMem(asm.R3, walkRoot, asm.R0, asm.DWord))
	c.beginAtRoot(asm.R3)
	c.emit(asm.Mov.Imm(asm.R1, maxMapleSteps), address(asm.R2, visitor), asm.Mov.Imm(asm.R4, 0), asm.FnLoop.Call())
}

func (c *compiler) beginAtRoot(walk asm.Register) {
	c.emit(
		asm.LoadMem(asm.R0, walk, walkRoot, asm.DWord), asm.StoreMem(walk, walkNode, asm.R0, asm.DWord),
		asm.Mov.Imm(asm.R0, 0), asm.StoreMem(walk, walkIndex, asm.R0, asm.DWord),
		asm.Mov.Imm(asm.R0, -1), asm.StoreMem(walk, walkLast, asm.R0, asm.DWord),
	)
}

// addVisitor adds the callback that looks at one pivot in each round. At each mapping it runs visit, with the vm_area_struct in
// R6 and the memory in R7, which that must keep. It may jump to next, or return 1 to end the walk.
func (c *compiler) addVisitor(m Memory, name string, visit func(next label)) {
	c.callbacks = append(c.callbacks, routine{name, func() {
		const node, walk, kind, index = asm.R6, asm.R7, asm.R8, asm.R9
		withGaps, descend, atLeaf, next, done := c.label(), c.label(), c.label(), c.label(), c.label()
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
		c.emit(asm.StoreMem(walk, walkNode, asm.R0, asm.DWord), asm.Mov.Imm(index, 0), asm.StoreMem(walk, walkIndex, index, asm.DWord))
		c.ret(0)

		c.mark(atLeaf)
		c.ifImm(asm.JEq, asm.R0, 0, next)
		c.emit(asm.Mov.Reg(node, asm.R0))
		visit(next)
		c.mark(next)
		c.emit(asm.LoadMem(asm.R0, walk, walkLast, asm.DWord), asm.Add.Imm(asm.R0, 1), asm.LoadMem(asm.R1, walk, walkEnd, asm.DWord))
		c.ifImm(asm.JEq, asm.R0, 0, done)
		c.ifReg(asm.JGE, asm.R0, asm.R1, done)
		c.emit(asm.StoreMem(walk, walkAddress, asm.R0, asm.DWord))
		c.beginAtRoot(walk)
		c.ret(0)
		c.mark(done)
		c.ret(1)
	}})
}

// passPivot ends the round if the address is past the current pivot, and otherwise leaves that pivot's slot in R0.
func (c *compiler) passPivot(n MapleNode) {
	const node, walk, index = asm.R6, asm.R7, asm.R9
	within, take, pass := c.label(), c.label(), c.label()
	c.ifImm(asm.JGE, index, n.Slots-n.Pivots, take)
	c.emit(asm.Mov.Reg(asm.R0, node))
	c.peek(n.Pivots, asm.DWord)
	c.emit(asm.LoadMem(asm.R1, walk, walkAddress, asm.DWord))
	c.ifReg(asm.JGE, asm.R0, asm.R1, within)
	c.ifImm(asm.JNE, asm.R0, 0, pass)
	c.ifImm(asm.JNE, index, 0, take) // a later pivot of 0 ends a node that is not full
	c.mark(pass)
	c.emit(asm.Add.Imm(index, 8), asm.StoreMem(walk, walkIndex, index, asm.DWord))
	c.ret(0)
	c.mark(within)
	c.emit(asm.StoreMem(walk, walkLast, asm.R0, asm.DWord))
	c.mark(take)
	c.emit(asm.Mov.Reg(asm.R0, node))
	c.peek(n.Slots, asm.DWord)
}

// ofMapping reads a word of a visitor's mapping into R0.
func (c *compiler) ofMapping(offset int32) {
	c.emit(asm.Mov.Reg(asm.R0, asm.R6))
	c.peek(offset, asm.DWord)
}

// inodeNumber turns the struct file in R0 into the number of its inode. Like the last peek, it leaves a copy at stackPeeked.
func (c *compiler) inodeNumber(m Memory) {
	c.peek(m.FileInode, asm.DWord)
	c.peek(m.InodeNumber, asm.DWord)
}

// MappedInode returns a program for a test run, whose argument is an address of its caller. It stores the inode number of the file
// that is mapped there in the one word of result, or 0.
func MappedInode(m Memory, result *ebpf.Map) asm.Instructions {
	const visitor, memory = "note_inode", stackPeeked - 8
	c := &compiler{}
	store := func(value asm.Register) {
		c.emit(asm.LoadMapValue(asm.R1, result.FD(), 0), asm.StoreMem(asm.R1, 0, value, asm.DWord))
	}
	c.emit(asm.LoadMem(asm.R6, asm.R1, 0, asm.DWord), asm.Mov.Imm(asm.R0, 0))
	store(asm.R0)
	c.eachMapping(m, asm.R6, asm.R6, visitor, memory)
	c.ret(0)
	c.addVisitor(m, visitor, func(label) {
		c.ofMapping(m.File)
		c.inodeNumber(m)
		store(asm.R0)
	})
	return c.link()
}
