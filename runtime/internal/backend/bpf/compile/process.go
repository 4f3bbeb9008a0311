package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// ScopeSize is the size of the set of traced processes: a bit for each id up to the kernel's PID_MAX_LIMIT, in 32-bit
// words from the low bit up.
const ScopeSize = 1 << 22 / 8

// Tasks says how the running kernel lays out its tasks, and which ids are wanted.
type Tasks struct {
	// These are offsets in struct task_struct,
	PID, TGID, GroupLeader, ThreadPID, StartTime int32
	// these in struct pid,
	Level, Numbers int32
	// and these the offsets in struct upid, and its size.
	Nr, NS, UPIDSize int32
	// Compat is the offset in a task of the word that has a bit of CompatMask during a 32-bit system call.
	Compat, CompatMask int32
	// These are the offsets in a task of its thread pointer, its flags and its clear_child_tid, or 0.
	ThreadPointer, Flags, ClearChildTID int32

	Namespace Namespace
}

// Namespace is a PID namespace. The zero value is the initial one.
type Namespace struct {
	Level uint64
	// Address is that of its struct pid_namespace.
	Address uint64
}

// stackPeeked is where peek leaves a copy of what it has read.
const stackPeeked = -16

// peek reads from the kernel's memory at R0 plus offset into R0. It gives 0 where there is none.
func (c *code) peek(offset int32, size asm.Size) {
	c.emit(
		asm.Mov.Reg(asm.R3, asm.R0),
		asm.Add.Imm(asm.R3, offset),
		asm.Mov.Reg(asm.R1, asm.RFP),
		asm.Add.Imm(asm.R1, stackPeeked),
		asm.Mov.Imm(asm.R2, int32(size.Sizeof())),
		asm.FnProbeReadKernel.Call(),
		asm.LoadMem(asm.R0, asm.RFP, stackPeeked, size),
	)
}

// threadID turns the task in R0 into its id in the namespace, as the kernel's pid_nr_ns does. The helper
// bpf_get_ns_current_pid_tgid will not do: it fails for a task in a nested namespace. It overwrites R6.
func (c *code) threadID(t Tasks, invisible label) {
	upid := t.Numbers + int32(t.Namespace.Level)*t.UPIDSize
	c.peek(t.ThreadPID, asm.DWord)
	c.emit(asm.Mov.Reg(asm.R6, asm.R0))
	c.peek(t.Level, asm.Word)
	c.ifImm(asm.JLT, asm.R0, int32(t.Namespace.Level), invisible)
	c.emit(asm.Mov.Reg(asm.R0, asm.R6))
	c.peek(upid+t.NS, asm.DWord)
	c.emit(asm.LoadImm(asm.R1, int64(t.Namespace.Address), asm.DWord))
	c.ifReg(asm.JNE, asm.R0, asm.R1, invisible)
	c.emit(asm.Mov.Reg(asm.R0, asm.R6))
	c.peek(upid+t.Nr, asm.Word)
}

// processID turns the task in R0 into the id of its process. It overwrites R6.
func (c *code) processID(t Tasks, invisible label) {
	if t.Namespace.Level == 0 {
		c.peek(t.TGID, asm.Word)
		return
	}
	c.peek(t.GroupLeader, asm.DWord)
	c.threadID(t, invisible)
}

// findBit points R1 at the word of the scope that has the process id, and leaves the mask of its bit in R2.
func (c *code) findBit(scope *ebpf.Map, id asm.Register) {
	c.emit(
		asm.Mov.Reg(asm.R3, id),
		asm.RSh.Imm(asm.R3, 3),
		asm.And.Imm(asm.R3, ScopeSize-4),
		asm.LoadMapValue(asm.R1, scope.FD(), 0),
		asm.Add.Reg(asm.R1, asm.R3),
		asm.Mov.Reg(asm.R3, id),
		asm.And.Imm(asm.R3, 31),
		asm.Mov.Imm(asm.R2, 1),
		asm.LSh.Reg(asm.R2, asm.R3),
	)
}

// inScope goes to outside unless the process is in the scope.
func (c *code) inScope(scope *ebpf.Map, id asm.Register, outside label) {
	c.findBit(scope, id)
	c.emit(asm.LoadMem(asm.R1, asm.R1, 0, asm.Word), asm.And.Reg(asm.R1, asm.R2))
	c.ifImm(asm.JEq, asm.R1, 0, outside)
}

// identify leaves the process's id above the thread's in R8, or goes to untraced. It keeps R9.
func (c *compiler) identify(untraced label) {
	if t := c.env.Tasks; t.Namespace.Level == 0 {
		c.emit(
			asm.FnGetCurrentTaskBtf.Call(), // new kernels inline it, as they do not bpf_get_current_pid_tgid
			asm.LoadMem(asm.R8, asm.R0, int16(t.PID), asm.Word),
			asm.LoadMem(asm.R0, asm.R0, int16(t.TGID), asm.Word),
		)
	} else {
		c.emit(asm.FnGetCurrentTask.Call(), asm.Mov.Reg(asm.R7, asm.R0))
		c.threadID(t, untraced)
		c.emit(asm.Mov.Reg(asm.R8, asm.R0), asm.Mov.Reg(asm.R0, asm.R7))
		c.processID(t, untraced)
	}
	c.emit(asm.Mov.Reg(asm.R1, asm.R0), asm.LSh.Imm(asm.R1, 32), asm.Or.Reg(asm.R8, asm.R1))
	if c.env.Scope == nil {
		c.ifImm(asm.JEq, asm.R0, c.env.Self, untraced)
	} else {
		c.inScope(c.env.Scope, asm.R0, untraced)
	}
}

// Fork returns the program for the raw tracepoint sched_process_fork, which fires before the child first runs. It
// gives a new process the bit of its parent, set or clear, so an id that is used again is judged afresh.
func Fork(t Tasks, scope *ebpf.Map) asm.Instructions {
	const parent, child = 0, 8 // in the context
	var c code
	outside, done := c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R9, asm.R1), asm.LoadMem(asm.R0, asm.R9, child, asm.DWord))
	c.processID(t, done)
	c.emit(asm.Mov.Reg(asm.R8, asm.R0), asm.LoadMem(asm.R0, asm.R9, parent, asm.DWord))
	c.processID(t, outside)
	c.ifReg(asm.JEq, asm.R0, asm.R8, done) // a thread
	c.inScope(scope, asm.R0, outside)
	c.findBit(scope, asm.R8)
	c.emit(Atomic(asm.OrAtomic, asm.R1, asm.R2, asm.Word, 0))
	c.jump(done)
	c.mark(outside)
	c.findBit(scope, asm.R8)
	c.emit(asm.Xor.Imm(asm.R2, -1), Atomic(asm.AndAtomic, asm.R1, asm.R2, asm.Word, 0))
	c.mark(done)
	c.ret(0)
	return assemble(c.take())
}

// OwnNamespace returns a program that writes the Namespace of the thread that runs it to result, an array of one.
func OwnNamespace(t Tasks, result *ebpf.Map) asm.Instructions {
	var c code
	c.emit(asm.LoadMapValue(asm.R7, result.FD(), 0), asm.FnGetCurrentTask.Call())
	c.peek(t.ThreadPID, asm.DWord)
	c.emit(asm.Mov.Reg(asm.R6, asm.R0))
	c.peek(t.Level, asm.Word)
	c.emit(asm.StoreMem(asm.R7, 0, asm.R0, asm.DWord), asm.Mul.Imm(asm.R0, t.UPIDSize), asm.Add.Reg(asm.R0, asm.R6))
	c.peek(t.Numbers+t.NS, asm.DWord)
	c.emit(asm.StoreMem(asm.R7, 8, asm.R0, asm.DWord))
	c.ret(0)
	return assemble(c.take())
}
