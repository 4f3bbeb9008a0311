package disasm

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/x86"
	"probescript/internal/plan"
)

// x86Inst is an x86 instruction with its operands.
type x86Inst struct {
	x86asm.Inst
	end addr.Link
}

// x86 returns an integer or SSE instruction, or a move of a scalar with VEX or EVEX.
func (t *Text) x86(in Inst) (x86Inst, bool) {
	if !t.isX86() {
		return x86Inst{}, false
	}
	h := t.head(in)
	if h.Vector && (h.Table != 1 || h.Opcode&^1 != 0x10) {
		return x86Inst{}, false
	}
	return t.operands(in, h)
}

// operands decodes any instruction that x86asm knows. That has no APX, and would take some of it for other instructions.
func (t *Text) operands(in Inst, h x86Head) (x86Inst, bool) {
	code := in.Bytes
	switch {
	case h.Extended, h.Table > 3, h.isAbsoluteJump():
		return x86Inst{}, false
	case h.Encoding == x86.REX2:
		code = slices.Concat(h.Prefixes, []byte{h.REX, 0x0f}[:1+h.Table], code[h.Length-1:])
	}
	x, err := x86asm.Decode(code, 8*t.CPU.WordSize)
	for i, arg := range x.Args {
		if m, ok := arg.(x86asm.Mem); ok && h.Vector && h.FromPC { // x86asm leaves out the base
			m.Base = x86asm.RIP
			x.Args[i] = m
		}
	}
	return x86Inst{x, in.End()}, err == nil && x.Op != 0 && x.Len == len(code)
}

// IsEndbr reports whether in is the endbr that marks a target of indirect branches.
func IsEndbr(in Inst) bool {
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
func takenX86(c *arch.CPU, in Inst) plan.Expr {
	h := headX86(in.Bytes, c == arch.AMD64)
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

// Stores reports whether in is known to write memory other than the stack frame.
func (t *Text) Stores(in Inst) bool {
	if t.CPU == arch.ARM64 {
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
	if t.CPU == arch.ARM64 {
		return sameTargetARM64(wordOf(a), wordOf(b))
	}
	if at := t.Mentions(a); at != 0 {
		return at == t.Mentions(b)
	}
	x, _ := t.x86(a)
	y, _ := t.x86(b)
	return x.Args[0] == y.Args[0]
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
	reg         arch.Reg
	shift, bits int
}

var x86Names = [...]string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"}

func (t *Text) part(r x86asm.Reg) (x86Part, bool) {
	general := func(index x86asm.Reg, shift, bits int) (x86Part, bool) {
		row, ok := t.CPU.Named(x86Names[index])
		return x86Part{row.Reg, shift, bits}, ok
	}
	vector := func(index x86asm.Reg) (x86Part, bool) {
		row, ok := t.CPU.Named("xmm0")
		return x86Part{row.Reg + arch.Reg(index), 0, 64}, ok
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
		return vector(r - x86asm.X0)
	case r >= x86asm.Y0 && r <= x86asm.Y15:
		return vector(r - x86asm.Y0)
	case r >= x86asm.Z0 && r <= x86asm.Z15:
		return vector(r - x86asm.Z0)
	}
	return x86Part{}, false
}
