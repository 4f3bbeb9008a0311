package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Hook is what runs a program. Any but a uprobe may do so in an interrupt or under a lock, so its program never sleeps
// and never allocates.
type Hook uint8

// The hooks.
const (
	Uprobe Hook = iota
	// Kprobe is at an instruction that does not begin a function.
	Kprobe
	// EntryKprobe is at one that may. The kernel moves such a probe past an endbr64.
	EntryKprobe
	Kretprobe
	// LateKretprobe is placed on the instruction after an endbr64, though the kernel names the function's start.
	LateKretprobe
	Tracepoint
)

// KernelSlots is as Slots, for the points in the kernel. Its entries are made beforehand.
var KernelSlots = MapSpec{"ps_kernel_slots", ebpf.Hash, 16, SlotValueSize, 1 << 16, 0}

func (h Hook) slots() MapSpec {
	if h == Uprobe {
		return Slots
	}
	return KernelSlots
}

// ProgramType is the type that the hook's programs are loaded as. The kernel attaches no other type there.
func (h Hook) ProgramType() ebpf.ProgramType {
	if h == Tracepoint {
		return ebpf.TracePoint
	}
	return ebpf.Kprobe // also for a uprobe
}

// verdict is what a program returns. After a 0 from any program, no perf event on a tracepoint gets that hit.
func (h Hook) verdict() int32 {
	if h == Tracepoint {
		return 1
	}
	return 0
}

// shows reports whether the hook has a register.
func (c *compiler) shows(r arch.Reg) bool { return c.env.Hook != Tracepoint && c.cpu.KernelShows(r) }

// A tracepoint has no registers. In their place are the address of its record and, for Env.Syscalls, the call's number.
const atPayload, atSyscall = atRegisters, atRegisters + 8

// loadSyscall reads the number from the record of a raw_syscalls tracepoint in R9.
func loadSyscall(r asm.Register) asm.Instruction { return asm.LoadMem(r, asm.R9, 8, asm.DWord) }

// ifCompat goes to a label for a 32-bit system call, whose number means another, if the plans go by numbers.
func (c *compiler) ifCompat(to label) {
	if c.env.Syscalls != nil {
		c.emit(asm.FnGetCurrentTask.Call())
		c.peek(c.env.Tasks.Compat, asm.Word)
		c.ifImm(asm.JSet, asm.R0, c.env.Tasks.CompatMask, to)
	}
}

// maxCallers bounds the bytes of a kernel stack. By default the kernel gives no more than 127 frames.
const maxCallers = 4096

// callersSize is the room that the plans need for the kernel's stack: its length, and then its addresses.
func callersSize(plans []*plan.Plan) (size int16) {
	for _, p := range plans {
		for _, what := range p.Captures {
			if what.Kind == plan.Callers {
				size = max(size, 8+callersLimit(what))
			}
		}
	}
	return size
}

func callersLimit(what plan.Capture) int16 { return int16(min(what.Max, maxCallers) &^ 7) }

// prepareKernel takes what only the context in R9 can give, since the parts of a long program do not have that.
func (c *compiler) prepareKernel(needsPC bool) {
	switch c.env.Hook {
	case Tracepoint:
		c.emit(put(atPayload, asm.R9))
	case Kprobe, EntryKprobe, Kretprobe, LateKretprobe:
		if needsPC {
			c.correctPC()
		}
	}
	if c.env.Syscalls != nil {
		c.emit(loadSyscall(asm.R1), put(atSyscall, asm.R1))
	}
	if size := c.header - c.callers; size > 0 {
		c.emit(asm.Mov.Reg(asm.R1, asm.R9))
		c.point(asm.R2, c.callers+8)
		c.emit(asm.Mov.Imm(asm.R3, int32(size-8)), asm.Mov.Imm(asm.R4, 0), asm.FnGetStack.Call(), put(c.callers, asm.R0))
	}
}

// correctPC makes the saved program counter the address of the probed instruction. At a return it is the caller's, and
// every kind of kprobe on x86 shows it as it would be after an int3.
func (c *compiler) correctPC() {
	row, _ := c.cpu.Register(c.cpu.PC)
	pc := atRegisters + int16(row.Saved)
	if c.cpu == arch.AMD64 {
		c.emit(get(asm.R1, pc), asm.Sub.Imm(asm.R1, 1), put(pc, asm.R1))
	}
	if c.env.Hook == Kprobe {
		return
	}
	inside := c.label()
	c.emit(asm.Mov.Reg(asm.R1, asm.R9), asm.FnGetFuncIp.Call())
	c.ifImm(asm.JEq, asm.R0, 0, inside)
	if c.env.Hook == LateKretprobe {
		c.emit(asm.Or.Imm(asm.R0, 4))
	}
	c.emit(put(pc, asm.R0))
	c.mark(inside)
}

// readEither calls the helper that suits the address in R3. It overwrites R4.
func (c *compiler) readEither(user, kernel asm.BuiltinFunc) {
	if c.env.Hook == Uprobe {
		c.emit(user.Call())
		return
	}
	high, done := c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R4, asm.R3), asm.LSh.Imm(asm.R4, 63-plan.KernelBit))
	c.ifImm(asm.JSLT, asm.R4, 0, high)
	c.emit(user.Call())
	c.jump(done)
	c.mark(high)
	c.emit(kernel.Call())
	c.mark(done)
}

// callersOrigin is what stands for the From of a capture of callers.
func (c *compiler) callersOrigin() plan.Expr {
	if c.env.Hook == Uprobe {
		return plan.Fail(plan.Unsupported)
	}
	return plan.Const(0)
}

// copyCallers copies up to limit bytes of the stack that prepareKernel took.
func (c *compiler) copyCallers(limit int32, failed label) {
	fits := c.label()
	c.emit(get(asm.R7, c.callers))
	c.failIf(asm.JSLE, asm.R7, 0, plan.Unreadable, failed)
	c.ifImm(asm.JLE, asm.R7, limit, fits)
	c.emit(asm.Mov.Imm(asm.R7, limit))
	c.mark(fits)
	c.point(asm.R3, c.callers+8)
	c.emit(
		asm.Mov.Reg(asm.R1, asm.R8),
		asm.Mov.Reg(asm.R2, asm.R7),
		asm.FnProbeReadKernel.Call(),
		asm.Mov.Reg(acc, asm.R7),
		asm.Mov.Imm(why, int32(plan.OK)),
	)
}
