package compile

import (
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
)

// When a thread runs a trap that is no uprobe's, the kernel takes the mmap_lock and reads the instruction again (handle_swbp in
// kernel/events/uprobes.c). If the trap is still there, the thread gets SIGTRAP, which no stop can overtake. If it has gone, the
// thread runs what is there now. So the thread spins at that lock while the reader looks whether the trap is a copy of a breakpoint.
// Before Linux 6.14 each hit of a uprobe takes that lock too, and pays for a look at its mapping.
//
// Most kernels do not preempt the spin, so there are readers on two CPUs. If no answer comes, as when both are taken, the thread that
// keeps the first reader waiting gives up. It is then preempted before it takes its signal, which that reader can withdraw.
//
// A process does not spin again after a trap that stayed.

// These are in a mapping's flags. A private mapping that was ever writable is accounted.
const vmMayShare, vmAccount = 0x80, 0x100000

// watchTraps checks the instruction that the current thread has just run. It gets the registers in R9, and ends at done.
func (c *compiler) watchTraps(env RemapEnv, done label) {
	const at = asm.R7
	const flags, resume = 144, 1 << 16 // x86's pt_regs.flags, and the flag that a fault sets there and a trap does not
	c.emit(asm.LoadMem(at, asm.R9, int16(nativeABI(env.CPU).pc), asm.DWord))
	if env.CPU != arch.ARM64 {
		c.emit(asm.Sub.Imm(at, 1), asm.LoadMem(asm.R0, asm.R9, flags, asm.DWord))
		c.ifImm(asm.JSet, asm.R0, resume, done)
	}
	c.emit(asm.Mov.Reg(asm.R3, at))
	c.ifTrap(env.CPU, done)
	c.emit(asm.Mov.Reg(asm.R1, at), asm.Mov.Reg(asm.R2, at), asm.Add.Imm(asm.R2, 1), asm.Mov.Imm(asm.R3, 0))
	c.callWithThree(c.visitor(env.Memory, "inspect_trap", c.currentSpace, func(next label) { c.inspectTrap(env, next) }))
}

// ifTrap jumps to otherwise unless the current process has UPROBE_SWBP_INSN at the address R3.
func (c *compiler) ifTrap(cpu *arch.CPU, otherwise label) {
	trap, size := int64(0xcc), asm.Byte
	if cpu == arch.ARM64 {
		trap, size = 0xd42000a0, asm.Word
	}
	c.emit(
		asm.Mov.Reg(asm.R1, asm.RFP), asm.Add.Imm(asm.R1, stackPeeked), asm.Mov.Imm(asm.R2, int32(size.Sizeof())), asm.FnProbeReadUser.Call(),
		asm.LoadMem(asm.R0, asm.RFP, stackPeeked, size), asm.LoadImm(asm.R1, trap, asm.DWord),
	)
	c.ifReg(asm.JNE, asm.R0, asm.R1, otherwise)
}

// watchTrapsInMove is watchTraps for a thread that has the lock. It may have waited for that while the code was replaced. Only then
// does it spin here, since the reader cannot get the lock once a third thread asks for it to write.
func (c *compiler) watchTrapsInMove(env RemapEnv, done label) {
	c.emit(
		asm.LoadMapValue(asm.R1, env.State.FD(), uint32(unsafe.Offsetof(RemapState{}.Replaced))), asm.LoadMem(asm.R1, asm.R1, 0, asm.DWord),
		asm.LoadMem(asm.R0, asm.RFP, stackSpace, asm.DWord),
	)
	c.ifReg(asm.JNE, asm.R0, asm.R1, done)
	c.watchTraps(env, done)
}

// inspectTrap is the visitor behind watchTraps. It passes over the probed code itself, and what a linked file has supplied.
func (c *compiler) inspectTrap(env RemapEnv, next label) {
	const remap, process, trapping = asm.R7, asm.R8, asm.R9
	m, unprobed, mayBeCopy := env.Memory, c.label(), c.label()
	c.clearRemap()
	c.clipToMapping(env)
	c.ofMapping(m.File)
	c.findSpan(env, unprobed)
	c.jump(next)
	c.mark(unprobed)
	c.ofMapping(m.Flags)
	c.ifImm(asm.JSet, asm.R0, vmMayShare|vmAccount, mayBeCopy)
	c.ofMapping(m.File)
	c.peek(m.FileInode, asm.DWord)
	c.peek(m.InodeLinks, asm.Word)
	c.ifImm(asm.JNE, asm.R0, 0, next)

	c.mark(mayBeCopy)
	c.setRemap(remapAct, asm.Word, int32(Traps))
	c.emit(asm.FnKtimeGetNs.Call(), asm.StoreMem(remap, remapTime, asm.R0, asm.DWord), asm.FnGetCurrentTask.Call())
	c.processID(env.Tasks, next)
	c.ifImm(asm.JEq, asm.R0, env.Self, next)
	c.emit(
		asm.StoreMem(remap, remapPID, asm.R0, asm.Word), asm.Mov.Reg(process, asm.R0), asm.And.Imm(asm.R0, 0xff), asm.LSh.Imm(asm.R0, 3),
		asm.LoadMapValue(trapping, env.Trapping.FD(), 0), asm.Add.Reg(trapping, asm.R0),
	)
	c.currentSpace(m)
	c.emit(asm.Add.Reg(process, asm.R0), asm.LoadMem(asm.R0, trapping, 0, asm.DWord))
	c.ifReg(asm.JEq, asm.R0, process, next)
	c.emit(asm.StoreMem(remap, remapInode, process, asm.DWord), asm.Mov.Reg(asm.R2, remap))
	c.insertKey(env.Unanswered)
	c.ifImm(asm.JNE, asm.R0, 0, next)
	for _, ring := range env.TrapRings {
		c.sendRemap(ring)
	}
	c.loop(routine{"await_answer", func() { c.awaitAnswer(env) }})
	answerable := c.label()
	c.ifImm(asm.JLT, asm.R0, maxRounds, answerable)
	c.emit(asm.StoreMem(trapping, 0, process, asm.DWord)) // the reader may be suspended
	c.mark(answerable)
	c.emit(asm.LoadMapPtr(asm.R1, env.Unanswered.FD()), asm.Mov.Reg(asm.R2, remap), asm.FnMapDeleteElem.Call())
}

// awaitAnswer is one round of the spin.
func (c *compiler) awaitAnswer(env RemapEnv) {
	const round, reader = asm.R6, asm.R7
	again, over := c.label(), c.label()
	c.emit(
		asm.Mov.Reg(round, asm.R1), asm.Add.Imm(asm.R2, int32(stackRemap-stackLoop)), asm.LoadMem(asm.R8, asm.R2, remapStart, asm.DWord),
		asm.LoadMapPtr(asm.R1, env.Unanswered.FD()), asm.FnMapLookupElem.Call(),
	)
	c.ifImm(asm.JEq, asm.R0, 0, over)
	c.emit(asm.Mov.Reg(asm.R3, asm.R8))
	c.ifTrap(env.CPU, over) // the answer to another thread may have removed it
	c.ifImm(asm.JLT, round, maxRounds/4, again)
	c.emit(
		asm.LoadMapValue(reader, env.State.FD(), uint32(unsafe.Offsetof(RemapState{}.TrapReader))), asm.LoadMem(reader, reader, 0, asm.DWord),
		asm.Mov.Reg(asm.R0, reader),
	)
	c.peek(env.Memory.State, asm.Word)
	c.ifImm(asm.JNE, asm.R0, 0, again) // TASK_RUNNING
	if env.Memory.CPU != 0 {
		c.emit(asm.FnGetSmpProcessorId.Call(), asm.Mov.Reg(asm.R8, asm.R0), asm.Mov.Reg(asm.R0, reader))
		c.peek(env.Memory.CPU, asm.Word)
		c.ifReg(asm.JNE, asm.R0, asm.R8, again)
	}
	c.mark(over)
	c.ret(1)
	c.mark(again)
	c.ret(0)
}

// TrapReader returns a program for a test run, which makes its caller the TrapReader of a RemapState.
func TrapReader(state *ebpf.Map) asm.Instructions {
	c := &compiler{}
	c.emit(
		asm.FnGetCurrentTask.Call(),
		asm.LoadMapValue(asm.R1, state.FD(), uint32(unsafe.Offsetof(RemapState{}.TrapReader))), asm.StoreMem(asm.R1, 0, asm.R0, asm.DWord),
	)
	c.ret(0)
	return c.link()
}
