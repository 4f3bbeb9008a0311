package disasm

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
	"probescript/internal/arch/x86"
)

// changesX86 is changes, for vector instructions, those with a lock or rep prefix, those that ask about the CPU, and the
// plainest of those that may hold an address.
func (t *Text) changesX86(in Inst) (regs []arch.Reg, stores, known bool) {
	h := t.head(in)
	x, decoded := t.operands(in, h)
	var changed []x86asm.Arg
	switch {
	case h.isPromoted() && h.Opcode&0xf0 == 0x40 && h.Selector == 0xf2 && !h.hasMemory(): // setcc and setzu
		changed = []x86asm.Arg{x86asm.RAX + x86asm.Reg(h.ModRM&7|h.REX&1<<3)}
	case h.isPromoted():
		if !h.hasNewDestination(in) {
			return nil, false, false
		}
		changed = []x86asm.Arg{x86asm.RAX + x86asm.Reg(h.Third)}
	case h.Vector && !decoded:
		return t.registersOf(h.named()), h.hasMemory(), h.Table != 7
	case h.Encoding == x86.Legacy && (h.op() == 0x1a2 || h.op() == 0x101 && slices.Contains([]byte{0xd0, 0xee, 0xf9}, h.ModRM)):
		changed = []x86asm.Arg{x86asm.EAX, x86asm.ECX, x86asm.EDX} // cpuid; xgetbv, rdpkru and rdtscp
		if h.op() == 0x1a2 {
			changed = append(changed, x86asm.EBX)
		}
	case !decoded:
		return nil, false, false
	case h.Vector || h.Has(0xf0) || h.repeats() || slices.ContainsFunc(x.Args[:], isVectorRegister):
		changed = x.results(h)
	default:
		switch x.Op {
		case x86asm.CMP, x86asm.TEST, x86asm.LFENCE, x86asm.MFENCE, x86asm.SFENCE, x86asm.CLFLUSH, x86asm.LDMXCSR:
		case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.LEA, x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR, x86asm.XOR,
			x86asm.INC, x86asm.DEC, x86asm.STMXCSR, x86asm.FXSAVE, x86asm.FXSAVE64, x86asm.RDFSBASE, x86asm.RDGSBASE:
			changed = x.Args[:1]
		default:
			return nil, false, false
		}
		if r, _ := x.Args[0].(x86asm.Reg); r >= x86asm.ES { // a segment or system register
			return nil, false, false
		}
	}
	return t.registersOf(changed), slices.ContainsFunc(changed, isMemory), true
}

func isMemory(arg x86asm.Arg) bool {
	_, ok := arg.(x86asm.Mem)
	return ok
}

func isVectorRegister(arg x86asm.Arg) bool {
	r, ok := arg.(x86asm.Reg)
	return ok && r >= x86asm.X0 && r <= x86asm.X15
}

// registersOf returns the flags, and those operands that are registers which a plan can read.
func (t *Text) registersOf(args []x86asm.Arg) []arch.Reg {
	regs := []arch.Reg{t.CPU.Flags}
	for _, arg := range args {
		if r, ok := arg.(x86asm.Reg); ok {
			if part, ok := t.part(r); ok {
				regs = append(regs, part.reg)
			}
		}
	}
	return regs
}

// results returns what x may write: its first operand, and what some write besides.
func (x x86Inst) results(h x86Head) []x86asm.Arg {
	changed := []x86asm.Arg{x.Args[0]}
	switch op := h.op(); {
	case h.repeats():
		return append(changed, x86asm.ECX, x86asm.ESI, x86asm.EDI)
	case h.Vector && op&^3 == 0x290: // a gather clears its mask
		return append(changed, x.Args[2])
	case op&^3 == 0x360: // pcmpestrm and its kin
		return []x86asm.Arg{x86asm.ECX, x86asm.X0}
	case op == 0x1f7: // maskmovdqu
		return []x86asm.Arg{x86asm.Mem{}}
	}
	switch x.Op {
	case x86asm.XADD, x86asm.XCHG, x86asm.MULX:
		return append(changed, x.Args[1])
	case x86asm.CMPXCHG, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		return append(changed, x86asm.EAX, x86asm.EDX)
	case x86asm.VCOMISS, x86asm.VCOMISD, x86asm.VUCOMISS, x86asm.VUCOMISD, x86asm.VPTEST, x86asm.VTESTPS, x86asm.VTESTPD:
		return nil
	case x86asm.VZEROALL:
		for r := x86asm.X0; r <= x86asm.X15; r++ {
			changed = append(changed, r)
		}
	}
	return changed
}

// named returns the registers that the fields of an unknown vector instruction may name, of either kind. No compiler has
// one write the stack pointer.
func (h x86Head) named() []x86asm.Arg {
	numbers := []byte{h.Reg | h.REX&4<<1, h.Third}
	if !h.hasMemory() {
		numbers = append(numbers, h.ModRM&7|h.REX&1<<3)
	}
	var regs []x86asm.Arg
	if h.op()&^3 == 0x360 { // pcmpestrm and its kin
		regs = append(regs, x86asm.ECX, x86asm.X0)
	}
	for _, n := range numbers {
		if regs = append(regs, x86asm.X0+x86asm.Reg(n)); x86asm.RAX+x86asm.Reg(n) != x86asm.RSP {
			regs = append(regs, x86asm.RAX+x86asm.Reg(n))
		}
	}
	return regs
}

// hasNewDestination reports whether a promoted instruction of APX writes only its third register. The bit ND, which says
// so, has other meanings in push2, pop2, imulzu and setzu.
func (h x86Head) hasNewDestination(in Inst) bool {
	op, isSet := h.Opcode, in.Bytes[h.Length-2]&0x10 != 0
	return isSet && op != 0x8f && (op != 0xff || h.Reg < 2) && op != 0x69 && op != 0x6b && (op&0xf0 != 0x40 || h.Selector != 0xf2)
}
