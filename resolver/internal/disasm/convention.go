package disasm

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/addr"
	"probescript/internal/arch"
)

// The instructions of an x86-64 function show which registers it takes from its caller, and which it gives back.

// Receives reports whether the function copies a register, or addresses memory by it, while that still holds what the
// caller left there.
func (g *Graph) Receives(r arch.Reg) bool {
	return slices.ContainsFunc(g.firstTouches(r), func(in Inst) bool {
		x, ok := g.x86(in)
		if !ok || in.Flow != Next {
			return false
		}
		for n, arg := range x.Args {
			switch arg := arg.(type) {
			case x86asm.Mem:
				if g.isPartOf(arg.Base, r) {
					return true
				}
			case x86asm.Reg:
				if n == 1 && g.isPartOf(arg, r) && strings.Contains(x.Op.String(), "MOV") {
					return true
				}
			}
		}
		return false
	})
}

// Uses is Receives, and also true if the function computes with a general register that it was given.
func (g *Graph) Uses(r arch.Reg) bool {
	return g.Receives(r) || slices.ContainsFunc(g.firstTouches(r), func(in Inst) bool {
		x, ok := g.x86(in)
		if reads, _ := g.touches(in, r); !ok || !reads {
			return false
		}
		switch x.Op {
		case x86asm.CVTSS2SD, x86asm.CVTSD2SS, x86asm.ADDSD, x86asm.ADDSS, x86asm.MULSD, x86asm.MULSS, x86asm.UCOMISD, x86asm.UCOMISS:
			return true
		case x86asm.AND, x86asm.OR: // with 0 and -1 they are short ways to load a constant
			return x.Args[1] != x86asm.Imm(0) && x.Args[1] != x86asm.Imm(-1)
		}
		return g.CPU.KernelShows(r) && x.Op != x86asm.SBB && (x.Op != x86asm.SUB || x.Args[0] != x.Args[1])
	})
}

// PassesOn returns the functions that may be called with a register as the caller left it.
func (g *Graph) PassesOn(r arch.Reg) []addr.Link {
	var callees []addr.Link
	for _, in := range g.firstTouches(r) {
		if in.Flow != Next && in.Target != 0 {
			callees = append(callees, in.Target)
		}
	}
	return callees
}

// maxPrologue bounds the instructions that Saves examines. A later store does not count as saving the register.
const maxPrologue = 64

// Saves reports whether the function stores what the caller left in a register, before it calls or branches.
func (g *Graph) Saves(r arch.Reg) bool {
	for _, in := range g.Insts[g.Entry:min(g.Entry+maxPrologue, len(g.Insts))] {
		if reads, writes := g.touches(in, r); writes || in.Flow != Next {
			break
		} else if x, ok := g.x86(in); reads && ok {
			_, stores := x.Args[0].(x86asm.Mem)
			return stores
		}
	}
	return false
}

// PopsArgument reports whether the function returns by an x86 "ret $n", as on i386 one does that takes the address of its
// result on the stack.
func (g *Graph) PopsArgument() bool {
	const retImmediate = 0xc2
	return g.isX86() && slices.ContainsFunc(g.Insts, func(in Inst) bool { return in.Flow == Return && g.head(in).op() == retImmediate })
}

// Ignores reports whether nothing can read what the caller left in a register, not even another function.
func (g *Graph) Ignores(r arch.Reg) bool {
	return !slices.ContainsFunc(g.firstTouches(r), func(in Inst) bool {
		reads, writes := g.touches(in, r)
		return reads || !writes
	})
}

// firstTouches returns, for each path from the entry, the first instruction that may read or write a register.
func (g *Graph) firstTouches(r arch.Reg) []Inst {
	var found []Inst
	seen := map[int]bool{}
	for work := []int{g.Entry}; len(work) > 0; work = work[1:] {
		i := work[0]
		if seen[i] {
			continue
		}
		seen[i] = true
		in := g.Insts[i]
		_, inside := g.Index(in.Target)
		leaves := in.Flow == Call || (in.Flow == Jump || in.Flow == Branch) && !inside
		if reads, writes := g.touches(in, r); reads || writes || leaves || g.hasHiddenOperands(in) {
			found = append(found, in)
		} else {
			work = append(work, g.Successors(i)...)
		}
	}
	return found
}

// Gives reports whether the function computes a value into a register just before it returns, and has no use for it
// itself. Clearing one does not count, since -fzero-call-used-regs clears them all.
func (g *Graph) Gives(r arch.Reg) bool {
	for i, in := range g.Insts {
		if in.Flow == Return && g.givesAt(i, r) {
			return true
		}
	}
	return false
}

// maxResultLookback bounds the instructions before a ret that are searched for the one that sets a register. Past it
// the function is not known to return anything there.
const maxResultLookback = 64

func (g *Graph) givesAt(i int, r arch.Reg) bool {
	for range maxResultLookback {
		before := g.Predecessors(i)
		if len(before) != 1 || before[0] == Outside {
			return false
		}
		i = before[0]
		in := g.Insts[i]
		if in.Flow == Call || in.Flow == Branch || g.hasHiddenOperands(in) {
			return false
		}
		x, ok := g.x86(in)
		if !ok || in.Nop {
			continue
		}
		name := x.Op.String()
		if strings.HasPrefix(name, "SET") || strings.HasPrefix(name, "CMOV") || x.Op == x86asm.ADC || x.Op == x86asm.SBB {
			return false // what comes before may be there only to set the flags
		}
		if reads, writes := g.touches(in, r); reads || writes {
			switch x.Op {
			case x86asm.POP, x86asm.CMP, x86asm.TEST, x86asm.XCHG, x86asm.XADD, x86asm.FLD:
				return false
			}
			return writes && x.Args[0] != x.Args[1]
		}
	}
	return false
}

// hasHiddenOperands reports whether an instruction may use argument or result registers that it does not name.
func (t *Text) hasHiddenOperands(in Inst) bool {
	if in.Nop || in.Flow != Next || IsEndbr(in) || t.CPU == arch.ARM64 {
		return false
	}
	x, ok := t.x86(in)
	if !ok {
		return true
	}
	switch x.Op {
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.CMPXCHG, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B,
		x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ, x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.SCASB, x86asm.CMPSB:
		return true
	case x86asm.IMUL:
		return x.Args[1] == nil
	case x86asm.LEAVE, x86asm.CDQE, x86asm.CWDE, x86asm.VZEROUPPER:
		return false
	}
	return x.Args[0] == nil
}

func (t *Text) isPartOf(reg x86asm.Reg, r arch.Reg) bool {
	part, ok := t.part(reg)
	return ok && part.reg == r
}
