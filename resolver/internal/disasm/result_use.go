package disasm

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
)

// Use is what a function does with the value that a call leaves in a register.
type Use uint8

// The uses, from the weakest to the strongest.
const (
	Ignored  Use = iota
	Returned     // it is still there when the function returns
	Read
)

// UseOf follows the code after the call i to see what becomes of a register. On a CPU whose instructions are not
// known here, it says Read.
func (g *Graph) UseOf(i int, r arch.Reg) Use {
	if g.CPU == arch.ARM {
		return Read
	}
	use, seen := Ignored, map[int]bool{}
	for work := slices.Clone(g.Successors(i)); len(work) > 0 && len(seen) < maxLivenessSearch; work = work[1:] {
		if i = work[0]; seen[i] {
			continue
		}
		seen[i] = true
		switch reads, writes := g.touches(g.Insts[i], r); {
		case reads:
			return Read
		case g.Insts[i].Flow == Return:
			use = Returned
		case !writes && g.Insts[i].Flow != Call:
			work = append(work, g.Successors(i)...)
		}
	}
	return use
}

// touches reports whether an instruction reads a register, and whether it replaces it.
func (t *Text) touches(in Inst, r arch.Reg) (reads, writes bool) {
	if t.CPU == arch.ARM64 {
		read, written := wordOf(in).Operands()
		return slices.Contains(read, r), slices.Contains(written, r)
	}
	h := t.head(in)
	x, ok := t.operands(in, h)
	if !ok || in.Nop {
		return !in.Nop && (h.Extended || h.isPromoted()), false
	}
	is := func(reg x86asm.Reg) bool { return t.isPartOf(reg, r) }
	switch x.Op {
	case x86asm.CDQE, x86asm.CWDE, x86asm.CDQ, x86asm.CQO, x86asm.MUL, x86asm.DIV, x86asm.IDIV:
		return r == t.CPU.Results[0], false
	case x86asm.PUSH: // LLVM pushes %rax only to align the stack
		return false, false
	}
	for n, arg := range x.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			reads = reads || is(arg.Base) || is(arg.Index)
		case x86asm.Reg:
			reads, writes = reads || n > 0 && is(arg), writes || n == 0 && is(arg)
		}
	}
	switch x.Op {
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.POP, x86asm.MOVD, x86asm.MOVQ:
		return reads, writes
	case x86asm.MOVSS, x86asm.MOVSD_XMM, x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVUPS, x86asm.MOVUPD, x86asm.MOVDQA, x86asm.MOVDQU:
		return reads, writes
	case x86asm.XOR, x86asm.PXOR, x86asm.XORPS, x86asm.XORPD:
		if x.Args[0] == x.Args[1] {
			return false, writes
		}
	case x86asm.IMUL:
		return reads || writes && x.Args[2] == nil, writes
	}
	if name := x.Op.String(); len(name) > 3 && (name[:3] == "SET" || name[:3] == "CVT" || strings.HasPrefix(name, "VMOV")) {
		return reads, writes
	}
	return reads || writes, writes
}

// HasTable reports whether the indirect jump i is known to go through a table of the function's own labels.
func (g *Graph) HasTable(i int) bool {
	g.link()
	return !slices.Contains(g.withoutTable, i)
}
