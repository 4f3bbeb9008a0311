package scope

import (
	godwarf "debug/dwarf"
	"iter"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Followed returns the state of a function's frame as its instructions show it. It is false unless the call frame
// information may be wrong.
//
// Heuristic: lagging call frame information. LLVM for arm64 may describe the whole prologue at its end and leave out
// the epilogue, so its CFA is wrong inside both. The frame is then worked out from the instructions. gcc and Go
// describe every instruction, and are trusted.
func Followed(fn *image.Func, at addr.Link) (disasm.Frame, bool) {
	if fn == nil || fn.Image.CPU != arch.ARM64 || fn.IsGo() || fn.DIE.Valid() && fn.ByGCC() {
		return disasm.Frame{}, false
	}
	// A cold part is entered with a frame.
	if first, ok := fn.Image.CFARule(fn.Entry); !ok || first.Expr != nil || first.Reg != arch.ARM64.SP || first.Offset != 0 {
		return disasm.Frame{}, false
	}
	g, err := fn.Graph()
	if err != nil {
		return disasm.Frame{}, false
	}
	return g.FrameAt(at)
}

// CFARule returns the rule for the CFA at an instruction of a function. It is false if the file has none.
func CFARule(fn *image.Func, at addr.Link) (cfi.CFA, bool) {
	rule, ok := fn.Image.CFARule(fn.Described(at))
	switch f, followed := Followed(fn, at); {
	case !followed, rule.Expr != nil, rule.Reg == arch.ARM64.FP && rule.Offset == f.FP:
	case f.SP != disasm.Lost:
		rule.Reg, rule.Offset = arch.ARM64.SP, f.SP
	case f.FP != disasm.Lost:
		rule.Reg, rule.Offset = arch.ARM64.FP, f.FP
	}
	return rule, ok
}

// adjustForPartialFrame corrects a location on arm64 that is relative to the stack pointer.
//
// Heuristic: partial frames. LLVM gives a stack slot one offset from the stack pointer, which is right only between the
// prologue and the epilogue. Elsewhere the offset is corrected by how much of the frame exists at this instruction.
func (f *Frame) adjustForPartialFrame(where dwarf.Location, l loc.Location) loc.Location {
	const opBreg31 = 0x8f
	if len(where.Expr) == 0 || where.Expr[0] != opBreg31 || !f.Fn.DIE.Valid() {
		return l
	}
	now, ok := Followed(f.Fn, f.At)
	switch {
	case !ok || now.SP == now.Size || now.SP == disasm.Lost:
		return l
	case now.Size == disasm.Lost:
		return loc.Nowhere(loc.OptimizedOut("its function has no frame here"))
	}
	sp := plan.Expr(plan.Reg(arch.ARM64.SP))
	return l.Map(func(e plan.Expr) plan.Expr {
		return plan.Rewrite(e, func(e plan.Expr) plan.Expr {
			if e == sp {
				return plan.Plus(sp, now.SP-now.Size)
			}
			return e
		})
	})
}

// CFA implements loc.Frame.
func (f *Frame) CFA() (plan.Expr, error) {
	c := f.img.CPU
	if f.At == f.Fn.Entry {
		return plan.Plus(plan.Reg(c.SP), int64(c.ReturnAddressSize)), nil
	}
	rule, ok := CFARule(f.Fn, f.At)
	if !ok {
		rule, ok = f.Fn.GoCFARule(f.At)
	}
	switch {
	case !ok:
		return nil, loc.Unsupported("the file has no call frame information for this instruction")
	case rule.Expr == nil:
		return plan.Plus(plan.Reg(rule.Reg), rule.Offset), nil
	case f.locating > maxLocating:
		return nil, loc.Unsupported("its call frame information is malformed")
	}
	f.locating++
	defer func() { f.locating-- }()
	return loc.Evaluate(rule.Expr, nil, f).Computed(c)
}

// Base implements loc.Frame.
//
// Heuristic: register frame bases. LLVM names the frame pointer or the stack pointer as the frame base of a whole
// function, though the register has that value only between the prologue and the epilogue. Where the call frame
// information gives its distance from the CFA, the base is computed from the CFA instead.
func (f *Frame) Base() (plan.Expr, error) { return f.base(f) }

func (f *Frame) base(in loc.Frame) (plan.Expr, error) {
	where, ok := f.selectEntry(f.Fn.DIE.Locations(godwarf.AttrFrameBase))
	if !ok || f.locating > maxLocating {
		return nil, loc.OptimizedOut("its function has no frame base here")
	}
	f.locating++
	defer func() { f.locating-- }()
	base, err := loc.Evaluate(where.Expr, where.Unit, in).Computed(f.img.CPU)
	r, isRegister := base.(plan.Reg)
	const opCallFrameCFA = 0x9c
	if err != nil || !isRegister || where.Kind != dwarf.Single || where.Expr[0] == opCallFrameCFA {
		return base, err
	}
	distance, known := f.img.FrameSize(f.Fn, arch.Reg(r))
	if !known {
		return base, nil
	}
	cfa, err := in.CFA()
	if err != nil {
		return nil, err
	}
	return plan.Plus(cfa, -distance), nil
}

// isStackArgument reports whether an address lies where the caller puts arguments.
func (f *Frame) isStackArgument(at plan.Expr) bool {
	offset, ok := f.fromCFA(at)
	return ok && offset >= 0
}

// fromCFA returns how far an address lies above the CFA, if that is a constant.
func (f *Frame) fromCFA(at plan.Expr) (int64, bool) {
	cfa, err := f.CFA()
	base, offset := plan.SplitOffset(at)
	cfaBase, cfaOffset := plan.SplitOffset(cfa)
	return offset - cfaOffset, err == nil && base == cfaBase
}

// stackAccesses yields, for each x86 instruction with an operand in the frame, how far that lies above the CFA, and its
// size. The size is 0 where the instruction only takes the address, or adds an index to it.
func (f *Frame) stackAccesses() iter.Seq2[int64, int64] {
	return func(yield func(offset, size int64) bool) {
		g, err := f.Fn.Graph()
		if err != nil {
			return
		}
		for _, in := range g.Insts {
			m, ok := f.img.Text.MemoryOperand(in)
			if !ok {
				continue
			}
			if rule, known := CFARule(f.Fn, in.At); known && rule.Expr == nil && rule.Reg == m.Base && !yield(m.Offset-rule.Offset, int64(m.Size)) {
				return
			}
		}
	}
}
