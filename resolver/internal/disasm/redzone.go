package disasm

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
)

// From 6.18 until its fix, Linux turns a uprobe on a 5-byte nop of x86-64 into a call, which with its trampoline
// overwrites 32 bytes below the stack pointer. A leaf function may keep data there, in the red zone. The fixed kernels do
// it to a 10-byte nop instead, and first step over the red zone.

// IsNop5 reports whether such a kernel takes in for a 5-byte nop. From 6.19 that includes a move to the same register, and
// the jump to the next instruction that clang leaves at -O0.
func (t *Text) IsNop5(in Inst) bool {
	if t.CPU != arch.AMD64 || t.Patcher != nil || len(in.Bytes) != 5 {
		return false
	}
	if op := t.head(in).op(); op != 0x89 && op != 0x8d {
		return in.Nop || op == 0x90 || in.Flow == Jump && in.GoesOn()
	}
	x, _ := t.x86(in)
	m, _ := x.Args[1].(x86asm.Mem)
	return x.Args[0] == x.Args[1] || x.Args[0] == m.Base && m.Index == 0 && m.Disp == 0
}

// RisksRedZone reports whether a uprobe on instruction i could overwrite the function's data.
func (g *Graph) RisksRedZone(i int) bool {
	in := g.Insts[i]
	if !g.IsNop5(in) || i == g.Entry && !g.JumpsTo(in.At) || g.IsGo != nil && g.IsGo(in.At) {
		return false
	}
	if g.redZone == nil {
		g.redZone = new(g.mayUseRedZone())
	}
	return *g.redZone
}

// mayUseRedZone reports whether the function reaches below the stack pointer, or is a leaf with another pointer to its
// frame. The call of __fentry__ that may begin it does not keep it from being a leaf.
func (g *Graph) mayUseRedZone() bool {
	isLeaf := !slices.ContainsFunc(g.Insts, func(in Inst) bool {
		const endbr = 4
		return in.Flow == Call && in.At-g.Insts[g.Entry].At > endbr
	})
	return slices.ContainsFunc(g.Insts, func(in Inst) bool {
		h := g.head(in)
		x, ok := g.operands(in, h)
		if !ok || in.Nop {
			return isLeaf && !in.Nop && h.HasModRM && !IsEndbr(in)
		}
		for n, arg := range x.Args {
			m, _ := arg.(x86asm.Mem)
			isCopy := n > 0 && arg == x86asm.RSP || m.Base == x86asm.RSP && (x.Op == x86asm.LEA || m.Index != 0)
			isBelow := int32(m.Disp) < 0
			if m.Base == x86asm.RSP && isBelow || isLeaf && (isCopy || m.Base == x86asm.RBP && isBelow) {
				return true
			}
		}
		return false
	})
}
