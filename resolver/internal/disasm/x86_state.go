package disasm

import (
	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

var x86Arithmetic = map[x86asm.Op]plan.Op{
	x86asm.ADD: plan.Add, x86asm.SUB: plan.Sub, x86asm.AND: plan.And, x86asm.OR: plan.Or, x86asm.XOR: plan.Xor,
	x86asm.SHR: plan.ShrU, x86asm.SHL: plan.Shl,
}

func (s *State) stepX86(in Inst) bool {
	x, ok := s.text.x86(in)
	if !ok && s.text.CPU == arch.AMD64 {
		return s.pushTwo(s.text.head(in))
	}
	if !ok || s.text.Patcher != nil && x.mayBeRelocated() {
		return false
	}
	c := s.text.CPU
	to, from := x.Args[0], x.Args[1]
	size := s.size(x, to)
	switch x.Op {
	case x86asm.MOV, x86asm.MOVZX:
		return s.write(x, to, size, s.read(x, from, s.size(x, from)))
	case x86asm.MOVSX, x86asm.MOVSXD:
		narrow := s.size(x, from)
		return s.write(x, to, size, plan.Bits(s.read(x, from, narrow), 0, 8*narrow, true))
	case x86asm.MOVSS, x86asm.VMOVSS, x86asm.MOVD:
		return x.Args[2] == nil && s.write(x, to, 4, s.read(x, from, 4))
	case x86asm.MOVSD_XMM, x86asm.VMOVSD, x86asm.MOVQ, x86asm.MOVLPD:
		return x.Args[2] == nil && s.write(x, to, 8, s.read(x, from, 8))
	case x86asm.LEA:
		m, ok := from.(x86asm.Mem)
		return ok && s.write(x, to, size, s.address(x, m))
	case x86asm.XCHG:
		a, b := s.read(x, to, size), s.read(x, from, size)
		_, memory := to.(x86asm.Mem)
		return !memory && s.write(x, from, size, a) && s.write(x, to, size, b)
	case x86asm.PUSH:
		return x.DataSize != 16 && s.push(s.read(x, to, c.WordSize))
	case x86asm.POP:
		top := s.reg(c.SP)
		if size != c.WordSize || !s.write(x, to, size, s.load(top, size)) {
			return false
		}
		s.setReg(c.SP, plan.Plus(top, int64(size)))
		return true
	case x86asm.CALL:
		return s.callX86(in)
	case x86asm.CMP, x86asm.TEST:
		s.setReg(c.Flags, unknown)
		return true
	}
	op, ok := x86Arithmetic[x.Op]
	if !ok || size > 8 {
		return false
	}
	value := plan.Combine(op, s.read(x, to, size), s.read(x, from, size))
	if _, constant := from.(x86asm.Imm); !constant && (op == plan.Shl || op == plan.ShrU) {
		value = unknown
	}
	if !s.write(x, to, size, value) {
		return false
	}
	s.setReg(c.Flags, unknown)
	return true
}

// callX86 follows the two calls by which i386 code learns its own address.
func (s *State) callX86(in Inst) bool {
	next := Here(s.text.CPU, s.Start, in.End())
	if in.Target == in.End() {
		return s.push(next)
	}
	reg, ok := s.text.pcThunk(in)
	if ok {
		s.setReg(reg, next)
	}
	return ok
}

// pcThunk recognizes a call to "mov (%esp),%reg; ret", and returns the register.
func (t *Text) pcThunk(in Inst) (arch.Reg, bool) {
	b := t.Bytes(in.Target, 4)
	if t.CPU != arch.I386 || len(b) < 4 || b[0] != 0x8b || b[1]&0xc7 != 4 || b[2] != 0x24 || b[3] != 0xc3 {
		return 0, false
	}
	return arch.Reg(b[1] >> 3), true
}

func (s *State) push(value plan.Expr) bool {
	c := s.text.CPU
	top := plan.Plus(s.reg(c.SP), -int64(c.WordSize))
	if !s.store(top, c.WordSize, value) {
		return false
	}
	s.stores[len(s.stores)-1].pushed = true
	s.setReg(c.SP, top)
	return true
}

// pushTwo steps over the push2 of APX, and is false for any other instruction.
func (s *State) pushTwo(h x86Head) bool {
	return h.isPromoted() && h.Opcode == 0xff && h.Reg == 6 && s.push(unknown) && s.push(unknown)
}

func (s *State) size(x x86Inst, arg x86asm.Arg) int {
	switch arg := arg.(type) {
	case x86asm.Reg:
		part, _ := s.text.part(arg)
		return part.bits / 8
	case x86asm.Mem:
		return x.MemBytes
	}
	return 8
}

func (s *State) read(x x86Inst, arg x86asm.Arg, size int) plan.Expr {
	switch arg := arg.(type) {
	case x86asm.Imm:
		if x.Mode == 32 {
			return plan.Const(int32(arg))
		}
		return plan.Const(arg)
	case x86asm.Reg:
		if part, ok := s.text.part(arg); ok {
			return s.narrow(s.reg(part.reg), part.shift, part.bits)
		}
	case x86asm.Mem:
		if isWord(size) {
			return s.load(s.address(x, arg), size)
		}
	}
	return unknown
}

func isWord(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

// narrow takes bits of a value. A whole register stays a plain sum, since no stack address wraps.
func (s *State) narrow(value plan.Expr, shift, bits int) plan.Expr {
	if bits >= 8*s.text.CPU.WordSize {
		return value
	}
	return plan.Bits(value, shift, bits, false)
}

func (s *State) address(x x86Inst, m x86asm.Mem) plan.Expr {
	disp := int64(int32(m.Disp))
	switch {
	case m.Segment == x86asm.FS || m.Segment == x86asm.GS || x.AddrSize != x.Mode:
		return unknown
	case m.Base == x86asm.RIP:
		return plan.Plus(Here(s.text.CPU, s.Start, x.end), disp)
	}
	var at plan.Expr = plan.Const(disp)
	if m.Base != 0 {
		at = plan.Plus(s.read(x, m.Base, 0), disp)
	}
	if m.Index != 0 {
		at = plan.Combine(plan.Add, at, plan.Combine(plan.Mul, s.read(x, m.Index, 0), plan.Const(m.Scale)))
	}
	return at
}

func (s *State) write(x x86Inst, to x86asm.Arg, size int, value plan.Expr) bool {
	switch to := to.(type) {
	case x86asm.Mem:
		return isWord(size) && s.store(s.address(x, to), size, value)
	case x86asm.Reg:
		part, ok := s.text.part(to)
		if !ok {
			return false
		}
		value = s.narrow(value, 0, min(part.bits, 8*size))
		if part.bits < 32 { // the rest of the register stays
			mask := plan.Const(1<<part.bits-1) << part.shift
			value = plan.Combine(plan.Or, plan.Combine(plan.And, s.reg(part.reg), ^mask),
				plan.Combine(plan.Shl, value, plan.Const(part.shift)))
		}
		s.setReg(part.reg, value)
		return true
	}
	return false
}

// mayBeRelocated reports whether an instruction of the kernel may hold an address, which changes as that is loaded.
// Addresses lie in the top 2 GiB, or are per-CPU.
func (x x86Inst) mayBeRelocated() bool {
	const farthestOffset = -1 << 20
	for _, arg := range x.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			if arg.Base == x86asm.RIP || arg.Base == 0 || arg.Segment != 0 || int32(arg.Disp) < farthestOffset {
				return true
			}
		case x86asm.Imm:
			if int32(arg) < farthestOffset {
				return true
			}
		}
	}
	return false
}
