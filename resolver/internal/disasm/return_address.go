package disasm

import (
	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
)

// IgnoresReturnAddress reports whether an x86-64 instruction that is no call, jump or return neither looks at its
// function's return address, nor at a caller's frame, nor changes stacks, nor enters the kernel. The CFA lies offset
// bytes above the register base.
func (t *Text) IgnoresReturnAddress(in Inst, base arch.Reg, offset int64) bool {
	if in.Nop || IsEndbr(in) {
		return true
	}
	x, ok := t.x86(in)
	if !ok {
		h := t.head(in)
		return h.Vector && !h.isPromoted() // no compiler uses a vector instruction on a return address
	}
	framed := base == t.CPU.FP
	isStack := func(arg x86asm.Arg) bool { return arg == x86asm.RSP || arg == x86asm.ESP || arg == x86asm.SP }
	switch x.Op {
	case x86asm.SYSCALL, x86asm.SYSENTER, x86asm.INT:
		return false
	case x86asm.POP:
		return !isStack(x.Args[0]) && (framed || offset > 8)
	}
	if isStack(x.Args[0]) {
		m, _ := x.Args[1].(x86asm.Mem)
		_, constant := x.Args[1].(x86asm.Imm)
		return constant && x.Op != x86asm.MOV || framed && (x.Op == x86asm.SUB || x.Args[1] == x86asm.RBP || x.Op == x86asm.LEA && m.Base == x86asm.RBP)
	}
	for _, arg := range x.Args {
		if m, ok := arg.(x86asm.Mem); ok && (framed && m.Base == x86asm.RBP || !framed && m.Base == x86asm.RSP) {
			// The return address and, below it, the link to the caller's frame.
			if below := offset - int64(int32(m.Disp)); below > 0 && (below <= 8 || framed && below <= 16) {
				return false
			}
		} else if framed && arg == x86asm.RBP {
			return false
		}
	}
	return true
}
