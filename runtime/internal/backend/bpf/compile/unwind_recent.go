package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// bpf_find_vma takes the process's mmap_lock, and so runs the programs at that lock's tracepoints. From Linux 6.4 the kernel counts
// the times that the lock was held for writing. While that count stands, an address has the rule that it had before.

// Changes has the offsets that lead from a task to what changes with its mappings.
type Changes struct {
	// Space is task_struct.mm, Execs task_struct.self_exec_id, and Writes mm_struct.mm_lock_seq.
	Space, Execs, Writes int32
}

// The words of an entry of Recent.
const (
	recentRule  int16 = 8 * iota
	recentPlace       // an unwindPlace
	recentCheck       // the XOR of those and of the entry's unwindAddress, for the same reason as in Rules

	recentSize, recentBits = 32, 15
)

// Recent caches the results of findRule, by unwindAddress.
var Recent = MapSpec{"ps_unwind_seen", ebpf.Array, 4, recentSize << recentBits, 1, 0}

// identifySpace sets unwindSpace. It overwrites R7.
func (c *compiler) identifySpace(failed label) {
	changes := c.env.Unwinding.Files.Changes
	if changes == nil {
		return
	}
	const task = asm.R7
	// within enters a member of the struct to which one of the task's points.
	within := func(pointer, member int32, size asm.Size) {
		c.emit(asm.LoadMem(asm.R1, task, int16(pointer), asm.DWord))
		c.ifImm(asm.JEq, asm.R1, 0, failed)
		c.emit(asm.LoadMem(asm.R1, asm.R1, int16(member), size))
		c.mix()
	}
	c.emit(asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(task, asm.R0), asm.Mov.Imm(asm.R0, 0), asm.LoadMem(asm.R1, scratch, c.header+headerPID, asm.Word))
	c.mix()
	within(c.env.Tasks.GroupLeader, c.env.Tasks.StartTime, asm.DWord)
	within(changes.Space, changes.Writes, asm.Word)
	c.emit(asm.LoadMem(asm.R1, task, int16(changes.Execs), asm.DWord))
	c.mix()
	c.emit(c.putUnwinding(unwindSpace, asm.R0))
}

// recallRule is findRule, by way of Recent.
func (c *compiler) recallRule(failed label) {
	if c.env.Unwinding.Files.Changes == nil {
		c.findRule(failed)
		return
	}
	const entry = asm.R7
	findEntry := func() {
		c.emit(asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 64-recentBits), asm.Mul.Imm(asm.R1, recentSize))
		c.emit(asm.LoadMapValue(entry, c.env.Unwinding.Recent.FD(), 0), asm.Add.Reg(entry, asm.R1))
	}
	done := c.label()
	c.emit(c.getUnwinding(asm.R0, unwindSpace), c.getUnwinding(asm.R1, unwindPC))
	c.mix()
	findEntry()
	c.emit(asm.LoadMem(asm.R1, entry, recentRule, asm.DWord), asm.LoadMem(asm.R2, entry, recentPlace, asm.DWord), asm.LoadMem(asm.R3, entry, recentCheck, asm.DWord))
	c.emit(c.putUnwinding(unwindRule, asm.R1), c.putUnwinding(unwindPlace, asm.R2), asm.Xor.Reg(asm.R3, asm.R1), asm.Xor.Reg(asm.R3, asm.R2))
	c.ifReg(asm.JEq, asm.R3, asm.R0, done)
	c.emit(c.putUnwinding(unwindAddress, asm.R0))
	c.findRule(failed)
	c.emit(c.getUnwinding(asm.R0, unwindAddress))
	findEntry()
	c.emit(c.getUnwinding(asm.R1, unwindRule), c.getUnwinding(asm.R2, unwindPlace), asm.Xor.Reg(asm.R0, asm.R1), asm.Xor.Reg(asm.R0, asm.R2))
	c.emit(asm.StoreMem(entry, recentRule, asm.R1, asm.DWord), asm.StoreMem(entry, recentPlace, asm.R2, asm.DWord), asm.StoreMem(entry, recentCheck, asm.R0, asm.DWord))
	c.mark(done)
}
