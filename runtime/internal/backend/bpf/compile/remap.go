package compile

import (
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/addr"
	"probescript/internal/arch"
)

// Span has the first and the last offset of a file at which there is a breakpoint, and the bytes of all the pages that a
// loader reserves for the file.
type Span struct{ First, Last, Image uint64 }

// Act is what a process does to some code.
type Act uint32

// All but Moves, MayAlter and Traps concern only code with breakpoints.
const (
	// Replaces is to map something over it, to move it, or to unmap it apart from the rest of its file.
	Replaces Act = iota
	// Discards is to drop the private copy of its pages, and with that the breakpoints.
	Discards
	// Unprotects is to make it writable.
	Unprotects
	// Enables is to make a mapping of it executable that was not, and so may have no breakpoints.
	Enables
	// Faults is to enter a signal's handler for a fault of the instruction at Start.
	Faults
	// Reads is to map its file as data, where the kernel puts breakpoints too. The record has no range.
	Reads
	// Moves is an mremap of any executable memory, also in a process without uprobes. The record has neither a range nor a file.
	Moves
	// Writes is to write to it through /proc/PID/mem or ptrace, from any process.
	Writes
	// MayAlter is Discards or Writes by a call that has its ranges in an iovec. The record has neither a range nor a file.
	MayAlter
	// Traps is to run a trap at Start, in memory that may hold a copy of some code. In place of a file, Inode has the sum of the PID and
	// the mm_struct.
	Traps
	// Overflows stands for records that the ring had no room for. No program makes it.
	Overflows
	// unmaps is reported as Replaces.
	unmaps
)

// Remap is the record of an Act on one mapping.
type Remap struct {
	// Start and End are the addresses of the code, and Offset is that of Start in its file.
	Start, End addr.Runtime
	Offset     addr.Offset
	Inode      uint64
	Time       uint64
	// PID is the process whose code it is, or UnknownProcess.
	PID int32
	Act Act
	// Stops is not 0 if the process is sent SIGSTOP, which takes effect as its system call returns.
	Stops uint64
}

// UnknownProcess is the PID of a write in a kernel that does not record whose memory an mm_struct is.
const UnknownProcess = -1

// RemapState is what the programs of RemapHooks remember.
type RemapState struct {
	// Replaced is the mm_struct that was last stopped.
	Replaced uint64
	// Overflowed is the time of the last Remap that was dropped, other than a fault.
	Overflowed uint64
	// TrapReader is the task_struct of the thread that reads the first of the TrapRings.
	TrapReader uint64
}

// Trapping has the processes that have run a trap which stayed, each as the Inode of its Remap. The index is the low byte of its PID.
type Trapping [256]uint64

// RemapEnv is what the programs of RemapHooks are linked to.
type RemapEnv struct {
	Tasks  Tasks
	Memory Memory
	// CPU is the kernel's, and PageSize that of its pages.
	CPU      *arch.CPU
	PageSize int32
	// Spans is a hash of Span, by inode number. Ring takes each Remap.
	Spans, Ring *ebpf.Map
	// TrapRings both take those of Traps instead.
	TrapRings [2]*ebpf.Map
	// Unanswered is a hash whose keys are the Remaps for which a process waits. State and Trapping are arrays of one RemapState and of
	// one Trapping.
	Unanswered, State, Trapping *ebpf.Map
	// UID, unless it is 0, is the only user whose processes are stopped. Self is the reader of Ring, which never is.
	UID, Self int32
}

// The stack of a routine that makes a Remap, and the places in that.
const (
	stackRemap  = visitWord - int16(unsafe.Sizeof(Remap{}))
	remapStart  = int16(unsafe.Offsetof(Remap{}.Start))
	remapEnd    = int16(unsafe.Offsetof(Remap{}.End))
	remapOffset = int16(unsafe.Offsetof(Remap{}.Offset))
	remapInode  = int16(unsafe.Offsetof(Remap{}.Inode))
	remapTime   = int16(unsafe.Offsetof(Remap{}.Time))
	remapPID    = int16(unsafe.Offsetof(Remap{}.PID))
	remapAct    = int16(unsafe.Offsetof(Remap{}.Act))
	remapStops  = int16(unsafe.Offsetof(Remap{}.Stops))
)

// vmExec is in a mapping's flags. The word of inspect has an Act in its low actBits. Above those it has the length of the range, or
// for Writes the address of the mm_struct, whose own top byte is all ones.
const vmExec, actBits = 4, 8

// clearRemap points R7 at an empty Remap on the stack.
func (c *compiler) clearRemap() {
	c.emit(asm.Mov.Reg(asm.R7, asm.RFP), asm.Add.Imm(asm.R7, int32(stackRemap)), asm.Mov.Imm(asm.R0, 0))
	for at := int16(0); at < int16(unsafe.Sizeof(Remap{})); at += 8 {
		c.emit(asm.StoreMem(asm.R7, at, asm.R0, asm.DWord))
	}
}

func (c *compiler) setRemap(at int16, size asm.Size, value int32) {
	c.emit(asm.Mov.Imm(asm.R0, value), asm.StoreMem(asm.R7, at, asm.R0, size))
}

// check reports an Act on the R2 bytes from the address R1.
func (c *compiler) check(env RemapEnv, act Act) {
	if act == Writes {
		c.emit(asm.LoadMem(asm.R3, asm.RFP, stackSpace, asm.DWord))
	} else {
		c.emit(asm.Mov.Reg(asm.R3, asm.R2))
	}
	c.emit(asm.LSh.Imm(asm.R3, actBits), asm.Or.Imm(asm.R3, int32(act)), asm.Add.Reg(asm.R2, asm.R1))
	inspect := c.visitor(env.Memory, "inspect", c.inspectedSpace, func(next label) { c.inspect(env, next) })
	if act == Faults { // which has one address
		c.callWithThree(inspect)
	} else {
		c.eachMapping(inspect)
	}
}

// inspectedSpace leaves in R0 the mm_struct that the word of inspect is about.
func (c *compiler) inspectedSpace(m Memory) {
	written, done := c.label(), c.label()
	c.emit(asm.LoadMem(asm.R0, asm.RFP, visitWord, asm.DWord), asm.Mov.Reg(asm.R1, asm.R0), asm.And.Imm(asm.R1, 1<<actBits-1))
	c.ifImm(asm.JEq, asm.R1, int32(Writes), written)
	c.currentSpace(m)
	c.jump(done)
	c.mark(written)
	c.emit(asm.RSh.Imm(asm.R0, actBits), asm.LoadImm(asm.R1, -1<<(64-actBits), asm.DWord), asm.Or.Reg(asm.R0, asm.R1))
	c.mark(done)
}

// inspect is the visitor behind check.
func (c *compiler) inspect(env RemapEnv, next label) {
	const remap, act = asm.R7, asm.R8
	m, isCode, inFile, unmapping, replaces, report := env.Memory, c.label(), c.label(), c.label(), c.label(), c.label()
	c.clearRemap()
	c.emit(asm.LoadMem(act, asm.RFP, visitWord, asm.DWord), asm.And.Imm(act, 1<<actBits-1), asm.StoreMem(remap, remapAct, act, asm.Word))
	c.ofMapping(m.Flags)
	c.ifImm(asm.JSet, asm.R0, vmExec, isCode)
	c.ifImm(asm.JEq, act, int32(Enables), inFile)
	c.jump(next)
	c.mark(isCode)
	c.ifImm(asm.JEq, act, int32(Enables), next)
	c.ifImm(asm.JEq, act, int32(Moves), report)
	c.ofMapping(m.Anon) // a breakpoint lies in a private copy of its page
	c.ifImm(asm.JEq, asm.R0, 0, next)

	c.mark(inFile)
	c.clipToMapping(env)
	c.ofMapping(m.File)
	c.findSpan(env, next)
	c.ifImm(asm.JEq, act, int32(Replaces), replaces)
	c.ifImm(asm.JEq, act, int32(unmaps), unmapping)
	c.ifImm(asm.JNE, act, int32(Writes), report)
	c.inspectedSpace(m)
	c.nameOwner(env, next)
	c.jump(report)

	c.mark(unmapping)
	c.emit(asm.LoadMem(asm.R2, asm.RFP, visitWord, asm.DWord), asm.RSh.Imm(asm.R2, actBits), asm.Add.Imm(asm.R2, env.PageSize))
	c.ifReg(asm.JGT, asm.R2, asm.R1, next) // as dlclose does
	c.setRemap(remapAct, asm.Word, int32(Replaces))
	c.mark(replaces)
	c.setRemap(remapStops, asm.DWord, 1)
	c.mark(report)
	c.report(env, next)
}

// clipToMapping gives the Remap the part of the visited range that lies in the current mapping.
func (c *compiler) clipToMapping(env RemapEnv) {
	const remap = asm.R7
	within := c.label()
	c.ofMapping(env.Memory.End)
	c.emit(asm.LoadMem(asm.R1, asm.RFP, visitEnd, asm.DWord))
	c.ifReg(asm.JLE, asm.R1, asm.R0, within)
	c.emit(asm.Mov.Reg(asm.R1, asm.R0))
	c.mark(within)
	c.emit(asm.StoreMem(remap, remapEnd, asm.R1, asm.DWord))
	c.ofMapping(env.Memory.PageOffset)
	c.emit(
		asm.Mul.Imm(asm.R0, env.PageSize), asm.LoadMem(asm.R9, asm.RFP, visitAddress, asm.DWord),
		asm.StoreMem(remap, remapStart, asm.R9, asm.DWord), asm.Add.Reg(asm.R9, asm.R0),
	)
	c.ofMapping(env.Memory.Start)
	c.emit(asm.Sub.Reg(asm.R9, asm.R0), asm.StoreMem(remap, remapOffset, asm.R9, asm.DWord))
}

// findSpan gives the Remap the struct file in R0, and leaves that one's Span.Image in R1. It jumps to none unless the file may
// have a breakpoint in the Remap's range.
func (c *compiler) findSpan(env RemapEnv, none label) {
	const remap = asm.R7
	c.inodeNumber(env.Memory)
	c.emit(
		asm.StoreMem(remap, remapInode, asm.R0, asm.DWord),
		asm.LoadMapPtr(asm.R1, env.Spans.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, stackPeeked), asm.FnMapLookupElem.Call(),
	)
	c.ifImm(asm.JEq, asm.R0, 0, none)
	c.emit(asm.LoadMem(asm.R2, remap, remapOffset, asm.DWord), asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(Span{}.Last)), asm.DWord))
	c.ifReg(asm.JLT, asm.R1, asm.R2, none)
	c.emit(
		asm.LoadMem(asm.R1, remap, remapEnd, asm.DWord), asm.Add.Reg(asm.R2, asm.R1),
		asm.LoadMem(asm.R1, remap, remapStart, asm.DWord), asm.Sub.Reg(asm.R2, asm.R1),
		asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(Span{}.First)), asm.DWord),
	)
	c.ifReg(asm.JGE, asm.R1, asm.R2, none)
	c.emit(asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(Span{}.Image)), asm.DWord))
}

// nameOwner gives the Remap in R7 the process whose mm_struct is in R0. It overwrites R6.
func (c *compiler) nameOwner(env RemapEnv, invisible label) {
	if env.Memory.Owner == 0 {
		c.setRemap(remapPID, asm.Word, UnknownProcess)
		return
	}
	c.peek(env.Memory.Owner, asm.DWord)
	c.processID(env.Tasks, invisible)
	c.emit(asm.StoreMem(asm.R7, remapPID, asm.R0, asm.Word))
}

// report puts the Remap in R7 into the ring, and stops the process if that says so. One without a PID gets the current process's.
// It overwrites R6, and ends at done.
func (c *compiler) report(env RemapEnv, done label) {
	const remap = asm.R7
	if env.UID != 0 {
		ours := c.label()
		c.emit(asm.FnGetCurrentUidGid.Call(), asm.Mov.Reg32(asm.R0, asm.R0))
		c.ifImm(asm.JEq, asm.R0, env.UID, ours)
		c.setRemap(remapStops, asm.DWord, 0)
		c.mark(ours)
	}
	c.emit(asm.FnKtimeGetNs.Call(), asm.StoreMem(remap, remapTime, asm.R0, asm.DWord), asm.FnGetCurrentTask.Call())
	named, invisible := c.label(), c.label()
	c.processID(env.Tasks, invisible)
	c.ifImm(asm.JEq, asm.R0, env.Self, done)
	c.emit(asm.LoadMem(asm.R1, remap, remapPID, asm.Word))
	c.ifImm(asm.JNE, asm.R1, 0, named)
	c.emit(asm.StoreMem(remap, remapPID, asm.R0, asm.Word))
	c.mark(invisible) // a process outside the namespace may write to one inside
	c.emit(asm.LoadMem(asm.R1, remap, remapPID, asm.Word))
	c.ifImm(asm.JEq, asm.R1, 0, done)
	c.mark(named)
	output := c.label()
	c.sendRemap(env.Ring)
	c.ifImm(asm.JEq, asm.R0, 0, output)
	c.emit(asm.LoadMem(asm.R0, remap, remapAct, asm.Word))
	c.ifImm(asm.JEq, asm.R0, int32(Faults), done) // a program can make any number, and mostly at the same few instructions
	c.emit(
		asm.LoadMapValue(asm.R1, env.State.FD(), uint32(unsafe.Offsetof(RemapState{}.Overflowed))),
		asm.LoadMem(asm.R0, remap, remapTime, asm.DWord), asm.StoreMem(asm.R1, 0, asm.R0, asm.DWord),
	)
	c.jump(done) // no one would continue it
	c.mark(output)
	c.emit(asm.LoadMem(asm.R0, remap, remapStops, asm.DWord))
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.currentSpace(env.Memory)
	c.emit(asm.LoadMapValue(asm.R1, env.State.FD(), uint32(unsafe.Offsetof(RemapState{}.Replaced))), asm.StoreMem(asm.R1, 0, asm.R0, asm.DWord))
	c.emit(asm.Mov.Reg(asm.R2, remap))
	c.insertKey(env.Unanswered)
	c.sendStop()
}

// sendRemap puts the Remap in R7 into a ring, and leaves 0 in R0 if there was room.
func (c *compiler) sendRemap(ring *ebpf.Map) {
	c.emit(
		asm.LoadMapPtr(asm.R1, ring.FD()), asm.Mov.Reg(asm.R2, asm.R7), asm.Mov.Imm(asm.R3, int32(unsafe.Sizeof(Remap{}))), asm.Mov.Imm(asm.R4, 0),
		asm.FnRingbufOutput.Call(),
	)
}
