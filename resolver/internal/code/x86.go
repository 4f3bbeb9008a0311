package code

import (
	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/plan"
)

// x86Inst is an x86 instruction with its operands.
type x86Inst struct {
	x86asm.Inst
	end addr.Link
}

func (t *Text) x86(in Inst) (x86Inst, bool) {
	if !t.isX86() {
		return x86Inst{}, false
	}
	if h := headX86(in.Bytes, t.CPU == cpu.AMD64); h.Vector && !isVectorMove(h) {
		return x86Inst{}, false
	}
	x, err := x86asm.Decode(in.Bytes, 8*t.CPU.WordSize)
	return x86Inst{x, in.End()}, err == nil && x.Op != 0 && x.Len == len(in.Bytes)
}

func isVectorMove(h x86Head) bool { return h.Table == 1 && h.Opcode&^1 == 0x10 }

// IsLandingPad reports whether in is the endbr that marks a target of indirect branches.
func IsLandingPad(in Inst) bool {
	return string(in.Bytes) == "\xf3\x0f\x1e\xfa" || string(in.Bytes) == "\xf3\x0f\x1e\xfb"
}

// IsRetpoline reports whether the ret at i is a jump through a register, which was just stored over the return address.
func (g *Graph) IsRetpoline(i int) bool {
	if i == 0 {
		return false
	}
	x, ok := g.x86(g.Insts[i-1])
	if !ok || x.Op != x86asm.MOV {
		return false
	}
	m, ok := x.Args[0].(x86asm.Mem)
	return ok && (m.Base == x86asm.RSP || m.Base == x86asm.ESP) && m.Index == 0 && m.Disp == 0
}

// takenX86 returns the condition of a Jcc (Intel SDM, volume 1, appendix B).
func takenX86(c *cpu.CPU, in Inst) plan.Expr {
	h := headX86(in.Bytes, c == cpu.AMD64)
	if h.Table == 0 && h.Opcode >= 0xe0 {
		return nil
	}
	flag := func(bit int) plan.Expr { return plan.Bits(plan.Reg(c.Flags), bit, 1, false) }
	carry, parity, zero, sign, overflow := flag(0), flag(2), flag(6), flag(7), flag(11)
	less := plan.Combine(plan.Xor, sign, overflow)
	cond := []plan.Expr{
		overflow, carry, zero, plan.Combine(plan.Or, carry, zero),
		sign, parity, less, plan.Combine(plan.Or, less, zero),
	}[h.Opcode>>1&7]
	if h.Opcode&1 != 0 {
		return plan.Not(cond)
	}
	return cond
}

// Unprobeable says why the kernel cannot put a uprobe on in, or returns "". It refuses some instructions, in silence if
// the file is mapped later. Others it would take for a jump or a nop, from their opcode byte alone, or cannot
// single-step, and so it would change the program.
func (t *Text) Unprobeable(in Inst) string {
	if t.Patcher != nil {
		if why := t.Patcher.Refusal(in); why != "" || t.isX86() { // kprobes step over what uprobes cannot
			return why
		}
	}
	if t.CPU == cpu.ARM64 {
		return t.unprobeableARM64(in)
	}
	if !t.isX86() {
		return ""
	}
	h := headX86(in.Bytes, t.CPU == cpu.AMD64)
	switch op := h.Opcode; {
	case h.Vector && (op&0xf0 == 0x70 || op == 0x90 || op == 0xe8 || op == 0xe9 || op == 0xeb || op == 0x0f):
		return "the kernel mistakes this vector instruction for another"
	case h.Vector && (op&0xfc == 0x6c || op&0xf4 == 0xe4 || refusedOpcodes[op]):
		return "the kernel refuses this vector instruction"
	case h.Has(0xf0):
		return "the kernel refuses an instruction with a lock prefix"
	case h.Has(0x26) || h.Has(0x2e) || h.Has(0x36) || h.Has(0x3e):
		return "the kernel refuses an instruction with a segment or notrack prefix"
	case h.Has(0x66) && in.Target != 0:
		return "the kernel refuses a call or a jump with an operand-size prefix"
	case in.Flow == Stop && h.Table == 0, h.Table == 0 && op == 0xcd:
		return "the kernel refuses an instruction that traps"
	case h.repeats():
		return "the kernel would fire at every round of an instruction with a rep prefix"
	case !h.Vector && (h.Table == 1 && (op == 0x05 || op == 0x34) || h.Table == 0 && op == 0x9c):
		return "to step over a system call or a pushf would crash the program"
	}
	return ""
}

// repeats reports whether h is a string instruction with a rep prefix.
func (h x86Head) repeats() bool {
	return h.Table == 0 && h.Opcode >= 0xa4 && h.Opcode <= 0xaf && h.Opcode&^1 != 0xa8 && (h.Has(0xf3) || h.Has(0xf2))
}

// refusedOpcodes are the one-byte opcodes that are invalid or privileged in 64-bit code. The kernel holds a vector
// instruction's opcode against the same list.
var refusedOpcodes = map[byte]bool{
	0x06: true, 0x07: true, 0x0e: true, 0x16: true, 0x17: true, 0x1e: true, 0x1f: true, 0x27: true, 0x2f: true,
	0x37: true, 0x3f: true, 0x60: true, 0x61: true, 0x62: true, 0x82: true, 0x9a: true, 0xcc: true, 0xcd: true,
	0xce: true, 0xcf: true, 0xd4: true, 0xd5: true, 0xd6: true, 0xea: true, 0xf1: true, 0xf4: true, 0xfa: true, 0xfb: true,
}

// Stores reports whether in is known to write memory other than the stack frame.
func (t *Text) Stores(in Inst) bool {
	if t.CPU == cpu.ARM64 {
		return storesARM64(wordOf(in))
	}
	x, ok := t.x86(in)
	if !ok {
		return false
	}
	m, ok := x.Args[0].(x86asm.Mem)
	switch x.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.PUSH, x86asm.NOP, x86asm.BT, x86asm.CALL, x86asm.JMP,
		x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.FLD, x86asm.FILD:
		return false
	}
	return ok && m.Base != x86asm.RSP && m.Base != x86asm.ESP
}

// SameTarget reports whether two instructions that store name their memory alike.
func (t *Text) SameTarget(a, b Inst) bool {
	if t.CPU == cpu.ARM64 {
		return sameTargetARM64(wordOf(a), wordOf(b))
	}
	if at := t.Mentions(a); at != 0 {
		return at == t.Mentions(b)
	}
	x, _ := t.x86(a)
	y, _ := t.x86(b)
	return x.Args[0] == y.Args[0]
}

// Changes returns the registers that an instruction which the kernel cannot probe may change, and whether it may
// write memory. It is false for any other kind.
func (t *Text) Changes(in Inst) (regs []cpu.Reg, stores, known bool) {
	if in.Nop || IsLandingPad(in) {
		return nil, false, true
	}
	if t.CPU == cpu.ARM64 {
		return changesARM64(in)
	}
	h := headX86(in.Bytes, t.CPU == cpu.AMD64)
	x, err := x86asm.Decode(in.Bytes, 8*t.CPU.WordSize)
	if err != nil || x.Len != len(in.Bytes) || !h.Vector && !h.Has(0xf0) && !h.repeats() {
		return nil, false, false
	}
	changed := []x86asm.Arg{x.Args[0]}
	switch x.Op {
	case x86asm.XADD, x86asm.XCHG:
		changed = append(changed, x.Args[1])
	case x86asm.CMPXCHG, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		changed = append(changed, x86asm.EAX, x86asm.EDX)
	}
	if h.repeats() {
		changed = append(changed, x86asm.ECX, x86asm.ESI, x86asm.EDI)
	}
	regs = []cpu.Reg{t.CPU.Flags}
	for _, arg := range changed {
		if r, ok := arg.(x86asm.Reg); ok {
			if part, ok := t.part(r); ok {
				regs = append(regs, part.reg)
			}
		}
	}
	_, stores = x.Args[0].(x86asm.Mem)
	return regs, stores, true
}

// Mentions returns the address in the file that in takes or reads, such as that of a jump table, or 0.
func (t *Text) Mentions(in Inst) addr.Link {
	const shortest = 5 // an opcode and an address
	if len(in.Bytes) < shortest || in.Target != 0 {
		return 0
	}
	x, ok := t.x86(in)
	if !ok || x.Op == x86asm.NOP {
		return 0
	}
	for _, arg := range x.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			disp := addr.Link(int32(arg.Disp))
			switch {
			case arg.Segment == x86asm.FS || arg.Segment == x86asm.GS:
			case arg.Base == x86asm.RIP:
				return x.end + disp
			case arg.Base == 0:
				return disp
			case t.GOT != 0 && disp != 0 && arg.Base != x86asm.ESP:
				return t.GOT + disp
			}
		case x86asm.Imm:
			if x.Op == x86asm.MOV && len(t.Bytes(addr.Link(arg), 1)) == 1 {
				return addr.Link(arg)
			}
		}
	}
	return 0
}

// x86Part is the bits of a register that an operand names.
type x86Part struct {
	reg         cpu.Reg
	shift, bits int
}

var x86Names = [...]string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"}

func (t *Text) part(r x86asm.Reg) (x86Part, bool) {
	general := func(index x86asm.Reg, shift, bits int) (x86Part, bool) {
		row, ok := t.CPU.Named(x86Names[index])
		return x86Part{row.Reg, shift, bits}, ok
	}
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		return general(r-x86asm.AL, 0, 8)
	case r >= x86asm.AH && r <= x86asm.BH:
		return general(r-x86asm.AH, 8, 8)
	case r >= x86asm.SPB && r <= x86asm.R15B:
		return general(r-x86asm.SPB+4, 0, 8)
	case r >= x86asm.AX && r <= x86asm.R15W:
		return general(r-x86asm.AX, 0, 16)
	case r >= x86asm.EAX && r <= x86asm.R15L:
		return general(r-x86asm.EAX, 0, 32)
	case r >= x86asm.RAX && r <= x86asm.R15:
		return general(r-x86asm.RAX, 0, 64)
	case r >= x86asm.X0 && r <= x86asm.X15:
		row, ok := t.CPU.Named("xmm0")
		return x86Part{row.Reg + cpu.Reg(r-x86asm.X0), 0, 64}, ok
	}
	return x86Part{}, false
}
