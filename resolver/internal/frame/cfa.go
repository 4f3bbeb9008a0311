package frame

import (
	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/cfi"
	"probescript/resolver/internal/code"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/image"
	"probescript/resolver/internal/loc"
)

// Followed returns what the instructions say of a function's frame, where its call frame information may lag behind them.
func Followed(fn *image.Func, at addr.Link) (code.Frame, bool) {
	if fn == nil || fn.Image.CPU != cpu.ARM64 || fn.IsGo() || fn.DIE.Valid() && fn.ByGCC() {
		return code.Frame{}, false
	}
	// A cold part is entered with a frame.
	if first, ok := fn.Image.CFARule(fn.Entry); !ok || first.Expr != nil || first.Reg != cpu.ARM64.SP || first.Offset != 0 {
		return code.Frame{}, false
	}
	g, err := fn.Graph()
	if err != nil {
		return code.Frame{}, false
	}
	return g.FrameAt(at)
}

// CFARule returns the rule for the CFA at an instruction of a function. It is false if the file has none.
func CFARule(fn *image.Func, at addr.Link) (cfi.CFA, bool) {
	rule, ok := fn.Image.CFARule(fn.Described(at))
	switch f, followed := Followed(fn, at); {
	case !followed, rule.Expr != nil, rule.Reg == cpu.ARM64.FP && rule.Offset == f.FP:
	case f.SP != code.Lost:
		rule.Reg, rule.Offset = cpu.ARM64.SP, f.SP
	case f.FP != code.Lost:
		rule.Reg, rule.Offset = cpu.ARM64.FP, f.FP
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
	case !ok || now.SP == now.Size || now.SP == code.Lost:
		return l
	case now.Size == code.Lost:
		return loc.Nowhere(loc.OptimizedOut("its function has no frame here"))
	}
	sp := plan.Expr(plan.Reg(cpu.ARM64.SP))
	return l.Map(func(e plan.Expr) plan.Expr {
		return plan.Rewrite(e, func(e plan.Expr) plan.Expr {
			if e == sp {
				return plan.Plus(sp, now.SP-now.Size)
			}
			return e
		})
	})
}
