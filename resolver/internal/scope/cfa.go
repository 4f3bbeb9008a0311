package scope

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Followed returns what the instructions say of a function's frame, where its call frame information may lag behind them.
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

// inWholeFrame corrects a location that LLVM counts from the stack pointer, as that is between prologue and epilogue.
func (f *Frame) inWholeFrame(where dwarf.Location, l loc.Location) loc.Location {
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
