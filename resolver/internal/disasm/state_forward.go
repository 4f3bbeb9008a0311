package disasm

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch"
	"probescript/internal/arch/a64"
	"probescript/internal/plan"
)

// StepNonFaulting is like Step, but accepts only an instruction that cannot fault, so that a thread which reaches it
// also reaches the next. Such an instruction uses no memory but the stack and the file's own. framed says that the run
// began with a frame pointer.
func (s *State) StepNonFaulting(framed bool) bool {
	in, ok := s.text.Decode(s.At)
	if !ok || in.Flow != Next {
		return false
	}
	onStack := func(r arch.Reg) bool {
		base, _ := plan.SplitOffset(s.reg(r))
		return base == plan.Expr(plan.Reg(s.text.CPU.SP)) || framed && base == plan.Expr(plan.Reg(s.text.CPU.FP))
	}
	switch w := wordOf(in); {
	case in.Nop || IsEndbr(in):
		return s.Step()
	case s.text.CPU == arch.ARM64 && w.IsHint():
		const bti, paciasp, pacibsp = 0xd503241f, 0xd503233f, 0xd503237f
		if w == paciasp || w == pacibsp {
			s.setReg(a64.Link, unknown)
		} else if w&^0xc0 != bti {
			return false
		}
		return s.Step()
	case s.text.CPU == arch.ARM64:
		return (!w.IsMemoryOp() || onStack(w.Rn())) && s.Step()
	}
	x, ok := s.text.x86(in)
	for _, arg := range x.Args {
		if m, isMemory := arg.(x86asm.Mem); isMemory && x.Op != x86asm.LEA {
			part, hasBase := s.text.part(m.Base)
			ok = ok && m.Index == 0 && (m.Base == x86asm.RIP || hasBase && onStack(part.reg) || isCanary(x, m))
		}
	}
	return ok && (s.Step() || !in.Patched && s.clobber(x))
}

// isCanary recognizes the word of the thread's control block with which -fstack-protector guards a frame.
func isCanary(x x86Inst, m x86asm.Mem) bool {
	return m.Base == 0 && (x.Mode == 64 && m.Segment == x86asm.FS && m.Disp == 0x28 || x.Mode == 32 && m.Segment == x86asm.GS && m.Disp == 0x14)
}

// clobber steps over an x86 instruction that never traps, and changes only the flags and registers that it then forgets.
func (s *State) clobber(x x86Inst) bool {
	changed := []x86asm.Arg{x.Args[0]}
	switch name := x.Op.String(); x.Op {
	case x86asm.IMUL, x86asm.MUL:
		if x.Args[1] == nil {
			changed = []x86asm.Arg{x86asm.EAX, x86asm.EDX}
		}
	case x86asm.CWDE, x86asm.CDQE:
		changed[0] = x86asm.EAX
	case x86asm.CDQ, x86asm.CQO:
		changed[0] = x86asm.EDX
	case x86asm.BT:
		if _, inMemory := changed[0].(x86asm.Mem); inMemory { // the bit may lie anywhere
			return false
		}
		changed = nil
	case x86asm.PXOR, x86asm.XORPS, x86asm.XORPD, x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVDQA:
		if _, inMemory := x.Args[1].(x86asm.Mem); inMemory { // it must be aligned
			return false
		}
	case x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.NOT, x86asm.SAR, x86asm.ROL, x86asm.ROR, x86asm.ADC, x86asm.SBB,
		x86asm.BSWAP, x86asm.BSF, x86asm.BSR:
	default:
		if !strings.HasPrefix(name, "CMOV") && !strings.HasPrefix(name, "SET") {
			return false
		}
	}
	regs := []arch.Reg{s.text.CPU.Flags}
	for _, arg := range changed {
		r, _ := arg.(x86asm.Reg)
		part, ok := s.text.part(r)
		if !ok {
			return false
		}
		regs = append(regs, part.reg)
	}
	for _, r := range regs {
		s.setReg(r, unknown)
	}
	s.At = x.end
	return true
}

// Forward rewrites an expression for the start of the run into one for its end. It is false if the run has overwritten
// a register that it reads, and kept no copy; or may have written memory that it reads.
func (s *State) Forward(e plan.Expr) (plan.Expr, bool) {
	e = s.forward(e)
	return e, isKnown(e)
}

func (s *State) forward(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case plan.Reg:
		return s.recover(arch.Reg(e), 64)
	case plan.Extract:
		if r, ok := e.X.(plan.Reg); ok {
			return plan.Bits(s.recover(arch.Reg(r), e.Shift+e.Bits), int(e.Shift), int(e.Bits), e.Signed)
		}
	case plan.Load:
		if s.MayHaveWritten(e.Addr, int(e.Size)) {
			return unknown
		}
	}
	return plan.MapOperands(e, s.forward)
}

// recover returns an expression, for the end of the run, whose low bits are those that a register had at the start.
func (s *State) recover(r arch.Reg, bits uint8) plan.Expr {
	c := s.text.CPU
	if r == c.PC {
		return Here(c, s.At, s.Start)
	}
	if _, changed := s.regs[r]; !changed {
		return plan.Reg(r)
	}
	for _, holder := range slices.Sorted(maps.Keys(s.regs)) {
		base, offset := plan.SplitOffset(s.regs[holder])
		if part, ok := base.(plan.Extract); ok && part.Shift == 0 && part.Bits >= bits {
			base = part.X
		}
		// A sum wraps at the CPU's word, and a plan's only at 64 bits; but no stack pointer wraps.
		if base == plan.Expr(plan.Reg(r)) && c.KernelShows(holder) == c.KernelShows(r) && (offset == 0 || c.WordSize == 8 || r == c.SP) {
			return plan.Plus(plan.Reg(holder), -offset)
		}
	}
	return unknown
}

// MayHaveWritten reports whether the size bytes at an address, in terms of the start, may have changed during the run.
// arm64 keeps nothing below the stack pointer, so no pointer leads to what was stored there.
func (s *State) MayHaveWritten(at plan.Expr, size int) bool {
	c := s.text.CPU
	if s.storedAnywhere {
		return true
	}
	if top, raised := plan.SplitOffset(s.reg(c.SP)); raised > 0 || top != plan.Expr(plan.Reg(c.SP)) {
		return true // a signal handler may overwrite the part of the stack that the run released
	}
	base, offset := plan.SplitOffset(at)
	return base != plan.Expr(plan.Reg(c.PC)) && slices.ContainsFunc(s.stores, func(st store) bool {
		if st.base == base {
			return st.offset < offset+int64(size) && offset < st.offset+int64(st.size)
		}
		return c != arch.ARM64 || st.base != plan.Expr(plan.Reg(c.SP)) || st.offset+int64(st.size) > 0
	})
}

// Keeps reports whether a register has the value that it had at the start.
func (s *State) Keeps(r arch.Reg) bool { return s.reg(r) == plan.Expr(plan.Reg(r)) }
