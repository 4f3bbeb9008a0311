package compile

import (
	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// threadState leaves in acc a register that the kernel keeps in the task, and not in pt_regs.
//
// On arm64 the kernel saves the thread pointer when it creates the thread, and then only when it switches away from it.
// After an exec, the copy may for a long time be that of the old program.
func (c *compiler) threadState(r arch.Reg, failed label) {
	const forkNoExec = 0x40 // PF_FORKNOEXEC
	t, offset := c.env.Tasks, c.env.Tasks.ThreadPointer
	if r == arch.TIDAddress {
		offset = t.ClearChildTID
	}
	if !c.cpu.IsThreadState(r) || c.env.Hook != Uprobe || offset == 0 {
		c.fail(plan.Unsupported, failed)
		return
	}
	c.emit(asm.FnGetCurrentTaskBtf.Call())
	if r == arch.TPIDR {
		c.emit(asm.LoadMem(asm.R1, asm.R0, int16(t.Flags), asm.Word), asm.And.Imm(asm.R1, forkNoExec))
		c.failIf(asm.JEq, asm.R1, 0, plan.Unsupported, failed)
	}
	c.emit(asm.LoadMem(acc, asm.R0, int16(offset), asm.DWord))
}
