package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// A process's mappings are in a maple tree from Linux 6.1 (lib/maple_tree.c). bpf_find_vma would search that, but it gives up
// whenever a thread holds the lock or waits for it, so programs walk the tree themselves. A loop takes the verifier ten times as
// long as straight code, so the work is in routines, which it checks once, and the one loop only calls them.

// Memory has the offsets that lead from a task to its mappings and its descriptors, and from those to their files.
type Memory struct {
	// These are in struct vm_area_struct,
	Start, End, Flags, PageOffset, File, Anon int32
	// these in struct file and struct inode,
	FileInode, FileData, FilePosition, InodeNumber, InodeLinks int32
	// and these are task_struct.mm, and the flags and the root of the tree of mappings in that.
	Space, SpaceFlags, Tree int32
	// Owner is mm_struct.owner, or 0 in a kernel without memory cgroups.
	Owner int32
	// State is task_struct.__state, and CPU is its wake_cpu, or 0 in a kernel for one CPU.
	State, CPU int32
	// These are task_struct.files, files_struct.fdt and fdtable.fd.
	Files, FileTable, Descriptors int32
	// Range and RangeAndGap are struct maple_range_64 and struct maple_arange_64.
	Range, RangeAndGap MapleNode
	// Workers is nil in a kernel without io_uring.
	Workers *IOWorkers
}

// MapleNode has the offsets of the two arrays in one kind of node. A slot is for the addresses up to its pivot, and the
// last has none.
type MapleNode struct{ Pivots, Slots int32 }

// The low byte of a pointer to a node has its kind, an enum maple_type.
const (
	mapleKindShift, mapleKindMask = 3, 0xf
	mapleLeaf, mapleRangeAndGap   = 1, 3
	// maxMapleLevels is enough for millions of mappings, and maxVisited bounds the mappings and gaps of one range.
	maxMapleLevels, maxVisited = 8, 8192
)

// descend calls a routine that takes a node in R1 and an address in R2. It gives the slot for that address, or if R3 is not 0 that
// slot's pivot, which is 0 if it has none.
func (c *compiler) descend(m Memory) {
	c.callWithThree(routine{"descend", func() {
		const node, at, wantsPivot, pivot = asm.R6, asm.R7, asm.R8, asm.R0
		const pivots = stackPeeked - 128
		withGaps, found, slot := c.label(), c.label(), c.label()
		search := func(n MapleNode) {
			size := min(n.Slots-n.Pivots, stackPeeked-pivots)
			c.emit(
				asm.Mov.Reg(asm.R1, asm.RFP), asm.Add.Imm(asm.R1, pivots), asm.Mov.Imm(asm.R2, size),
				asm.Mov.Reg(asm.R3, node), asm.Add.Imm(asm.R3, n.Pivots), asm.FnProbeReadKernel.Call(),
			)
			for i := int32(0); i < size; i += 8 { // A pivot of 0 ends a node that is not full. No process maps the first byte alone.
				c.emit(asm.Mov.Imm(asm.R9, n.Slots+i), asm.LoadMem(pivot, asm.RFP, int16(pivots+i), asm.DWord), asm.Sub.Imm(pivot, 1))
				c.ifReg(asm.JGE, pivot, at, found)
			}
			c.emit(asm.Mov.Imm(asm.R9, n.Slots+size), asm.Mov.Imm(pivot, -1))
			c.jump(found)
		}
		c.emit(asm.Mov.Reg(node, asm.R1), asm.And.Imm(node, ^0xff), asm.Mov.Reg(at, asm.R2), asm.Mov.Reg(wantsPivot, asm.R3))
		c.emit(asm.And.Imm(at, ^1), asm.And.Imm(asm.R1, mapleKindMask<<mapleKindShift)) // a pivot is odd, so 1 less is still within it
		c.ifImm(asm.JEq, asm.R1, mapleRangeAndGap<<mapleKindShift, withGaps)
		search(m.Range)
		c.mark(withGaps)
		search(m.RangeAndGap)
		c.mark(found)
		c.ifImm(asm.JEq, wantsPivot, 0, slot)
		c.emit(asm.Add.Imm(pivot, 1))
		c.exit()
		c.mark(slot)
		c.emit(asm.Mov.Reg(asm.R0, node), asm.Add.Reg(asm.R0, asm.R9))
		c.peek(0, asm.DWord)
		c.exit()
	}})
}

// currentSpace leaves the current process's mm_struct in R0.
func (c *compiler) currentSpace(m Memory) {
	c.emit(asm.FnGetCurrentTask.Call())
	c.peek(m.Space, asm.DWord)
}

// findMapping calls a routine that gives the vm_area_struct at the address R1 in the mm_struct R3, or 0. If R2 is not 0, it gives the
// last address of that mapping or gap instead.
func (c *compiler) findMapping(m Memory) {
	c.callWithThree(routine{"find_mapping", func() {
		const node, at, wantsLast, last = asm.R6, asm.R7, asm.R8, asm.R9
		leaf, done := c.label(), c.label()
		descend := func(wantsPivot int32) {
			c.emit(asm.Mov.Reg(asm.R1, node), asm.Mov.Reg(asm.R2, at), asm.Mov.Imm(asm.R3, wantsPivot))
			c.descend(m)
		}
		c.emit(asm.Mov.Reg(at, asm.R1), asm.Mov.Reg(wantsLast, asm.R2), asm.Mov.Imm(last, -1), asm.Mov.Reg(asm.R0, asm.R3))
		c.peek(m.Tree, asm.DWord)
		for range maxMapleLevels {
			kept := c.label()
			c.emit(asm.Mov.Reg(node, asm.R0))
			descend(1)
			c.ifImm(asm.JEq, asm.R0, 0, kept)
			c.emit(asm.Mov.Reg(last, asm.R0))
			c.mark(kept)
			descend(0)
			c.emit(asm.And.Imm(node, mapleKindMask<<mapleKindShift))
			c.ifImm(asm.JEq, node, mapleLeaf<<mapleKindShift, leaf)
		}
		c.emit(asm.Mov.Imm(asm.R0, 0), asm.Mov.Imm(last, -1))
		c.mark(leaf)
		c.ifImm(asm.JEq, wantsLast, 0, done)
		c.emit(asm.Mov.Reg(asm.R0, last))
		c.mark(done)
		c.exit()
	}})
}

// A visitor has its arguments here in its stack: an address, the end of a range, and a word of its caller's.
const visitAddress, visitEnd, visitWord = stackPeeked - 8, stackPeeked - 16, stackPeeked - 24

// visitor returns a routine of those three arguments. If a mapping holds the address, it runs visit with that in R6, which may
// jump to next. It gives the address after that mapping or gap. The code of space leaves the mm_struct to search in R0.
func (c *compiler) visitor(m Memory, name string, space func(Memory), visit func(next label)) routine {
	return routine{name, func() {
		next := c.label()
		find := func(wantsLast int32) {
			space(m)
			c.emit(asm.LoadMem(asm.R1, asm.RFP, visitAddress, asm.DWord), asm.Mov.Imm(asm.R2, wantsLast), asm.Mov.Reg(asm.R3, asm.R0))
			c.findMapping(m)
		}
		c.emit(
			asm.StoreMem(asm.RFP, visitAddress, asm.R1, asm.DWord), asm.StoreMem(asm.RFP, visitEnd, asm.R2, asm.DWord),
			asm.StoreMem(asm.RFP, visitWord, asm.R3, asm.DWord),
		)
		find(0)
		c.ifImm(asm.JEq, asm.R0, 0, next)
		c.emit(asm.Mov.Reg(asm.R6, asm.R0))
		visit(next)
		c.mark(next)
		find(1)
		c.emit(asm.Add.Imm(asm.R0, 1))
		c.exit()
	}}
}

// eachMapping calls a routine that runs a visitor over the addresses from R1 to R2, with the word R3. It gives the visitor's
// last result, which is 0 at the end of memory.
func (c *compiler) eachMapping(visitor routine) {
	c.callWithThree(routine{"each_" + visitor.name, func() {
		c.emit(
			asm.StoreMem(asm.RFP, visitAddress, asm.R1, asm.DWord), asm.StoreMem(asm.RFP, visitEnd, asm.R2, asm.DWord),
			asm.StoreMem(asm.RFP, visitWord, asm.R3, asm.DWord),
			asm.Mov.Imm(asm.R1, maxVisited), address(asm.R2, "next_"+visitor.name),
			asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, visitWord), asm.Mov.Imm(asm.R4, 0), asm.FnLoop.Call(),
			asm.LoadMem(asm.R0, asm.RFP, visitAddress, asm.DWord), asm.Return(),
		)
		c.callbacks = append(c.callbacks, routine{"next_" + visitor.name, func() {
			const at, end = visitAddress - visitWord, visitEnd - visitWord
			done := c.label()
			c.emit(
				asm.Mov.Reg(asm.R6, asm.R2),
				asm.LoadMem(asm.R1, asm.R6, at, asm.DWord), asm.LoadMem(asm.R2, asm.R6, end, asm.DWord), asm.LoadMem(asm.R3, asm.R6, 0, asm.DWord),
			)
			c.callWithThree(visitor)
			c.emit(asm.StoreMem(asm.R6, at, asm.R0, asm.DWord), asm.LoadMem(asm.R1, asm.R6, end, asm.DWord))
			c.ifImm(asm.JEq, asm.R0, 0, done)
			c.ifReg(asm.JGE, asm.R0, asm.R1, done)
			c.ret(0)
			c.mark(done)
			c.ret(1)
		}})
	}})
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
	c := &compiler{}
	c.emit(asm.LoadMem(asm.R6, asm.R1, 0, asm.DWord))
	c.currentSpace(m)
	c.emit(asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Imm(asm.R2, 0), asm.Mov.Reg(asm.R3, asm.R0))
	c.findMapping(m)
	c.peek(m.File, asm.DWord)
	c.inodeNumber(m)
	c.emit(asm.LoadMapValue(asm.R1, result.FD(), 0), asm.StoreMem(asm.R1, 0, asm.R0, asm.DWord))
	c.ret(0)
	return c.link()
}
