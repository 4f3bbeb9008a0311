package disasm

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
)

// A caller-saved register is read after a call only if it holds a result. For the same reason only a result is set just
// before a return and not read again. The functions in this file answer true only when they are sure, unlike UseOf,
// which errs towards Read.

// access is what an instruction surely does with a register.
type access struct {
	reads, writes bool
	// opaque says that it may use registers that it does not name.
	opaque bool
	// keepsFlags and needsFlags tell whether arithmetic may be there for its flags alone.
	keepsFlags, needsFlags bool
}

func (t *Text) accessOf(in Inst, r arch.Reg) access {
	if in.Nop || IsEndbr(in) {
		return access{}
	}
	if t.CPU == arch.ARM64 {
		reads, writes := t.touches(in, r)
		return access{reads: reads, writes: writes, needsFlags: true}
	}
	x, ok := t.x86(in)
	if !ok {
		return access{opaque: true}
	}
	is := func(reg x86asm.Reg) bool {
		part, ok := t.part(reg)
		return ok && part.reg == r
	}
	var first, later, inAddress bool
	for n, arg := range x.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			inAddress = inAddress || is(arg.Base) || is(arg.Index)
		case x86asm.Reg:
			first, later = first || n == 0 && is(arg), later || n > 0 && is(arg)
		}
	}
	a := access{reads: inAddress || later, writes: first}
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(x.Op.String(), p) })
	}
	switch x.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.UCOMISS, x86asm.UCOMISD, x86asm.BT:
		return access{reads: a.reads || first}
	case x86asm.PUSH, x86asm.POP: // either may be there only to align the stack
		return access{opaque: first && x.Op == x86asm.POP}
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ:
		return access{opaque: true}
	case x86asm.XOR, x86asm.SUB, x86asm.XORPS, x86asm.XORPD, x86asm.PXOR:
		if x.Args[0] == x.Args[1] {
			return access{writes: first, keepsFlags: true}
		}
		fallthrough
	case x86asm.ADD, x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ADDSS, x86asm.ADDSD, x86asm.MULSS, x86asm.MULSD:
		a.reads = a.reads || first
	case x86asm.AND, x86asm.OR: // "or $-1" sets a register without caring what it held
		a.reads = a.reads || first && x.Args[1] != x86asm.Imm(0) && x.Args[1] != x86asm.Imm(-1)
	case x86asm.LEA: // an address in the frame is no result: it is there for inline assembly, as in Rust's black_box
		m, _ := x.Args[1].(x86asm.Mem)
		a.keepsFlags, a.opaque = true, first && (m.Base == x86asm.RSP || m.Base == x86asm.RBP)
	case x86asm.MOV:
		a.keepsFlags, a.opaque = true, first && x.Args[1] == x86asm.RSP
	case x86asm.IMUL:
		a.opaque = x.Args[1] == nil
	default:
		a.keepsFlags, a.needsFlags = begins("MOV", "CVT", "SET", "CMOV"), begins("SET", "CMOV")
		a.opaque = !a.keepsFlags && in.Flow == Next
	}
	return a
}

// maxLivenessSearch bounds the instructions that ReadsFirst and UseOf visit in search of a read. A read that lies
// further on is missed, so the register counts as unused.
const maxLivenessSearch = 200

// ReadsFirst reports whether a register is live at instruction i: on some path from there, it is read before it is set.
func (g *Graph) ReadsFirst(i int, r arch.Reg) bool {
	seen := map[int]bool{}
	for work := []int{i}; len(work) > 0 && len(seen) < maxLivenessSearch; work = work[1:] {
		if i = work[0]; seen[i] || i >= len(g.Insts) {
			continue
		}
		seen[i] = true
		switch a := g.accessOf(g.Insts[i], r); {
		case a.opaque || g.Insts[i].Flow == Call:
		case a.reads:
			return true
		case !a.writes:
			work = append(work, g.Successors(i)...)
		}
	}
	return false
}

// LeavesIn reports whether the straight code before some return sets a register, and makes no use of it.
func (g *Graph) LeavesIn(r arch.Reg) bool {
	for ret, in := range g.Insts {
		flagsNeeded := false
		for i := ret - 1; in.Flow == Return && i >= 0 && g.Insts[i].Flow == Next; i-- {
			a := g.accessOf(g.Insts[i], r)
			if a.writes && !a.opaque && (a.keepsFlags || !flagsNeeded) && g.CPU == arch.AMD64 {
				return true
			}
			if a.opaque || a.reads || a.writes {
				break
			}
			flagsNeeded = flagsNeeded || a.needsFlags
		}
	}
	return false
}

// MemoryOperand is an operand of the form offset(%base).
type MemoryOperand struct {
	Base   arch.Reg
	Offset int64
	// Size is how many bytes the instruction reads or writes there. It is 0 for a lea, and with an index.
	Size int
}

// MemoryOperand returns that of an x86 instruction, if it has one with a base.
func (t *Text) MemoryOperand(in Inst) (MemoryOperand, bool) {
	x, ok := t.x86(in)
	for _, arg := range x.Args {
		m, isMemory := arg.(x86asm.Mem)
		if base, hasBase := t.part(m.Base); ok && isMemory && hasBase {
			if m.Index != 0 || x.Op == x86asm.LEA {
				x.MemBytes = 0
			}
			return MemoryOperand{base.reg, int64(int32(m.Disp)), x.MemBytes}, true
		}
	}
	return MemoryOperand{}, false
}
