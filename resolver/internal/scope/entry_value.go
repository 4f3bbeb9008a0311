package scope

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// FirstSave is the first slot that holds a value from the entry. Those below it are free for other uses.
const FirstSave plan.Slot = 16

// Key returns a number that is the same throughout one call of the function, and differs from that of any other
// call in progress.
func (f *Frame) Key() (plan.Expr, error) {
	cfa, err := f.CFA()
	if err != nil {
		return nil, err
	}
	return KeyOf(f.Fn, cfa), nil
}

// KeyOf returns the Key of the frame at a CFA.
//
// Heuristic: moving stacks. Go's runtime copies a goroutine's stack when it grows, so the CFA changes during a call.
// The key of a Go frame is made of the goroutine's address and the frame's depth below the top of its stack, which both
// stay the same. Where the goroutine is thread-local, as in Go 1.16, tracefs cannot read it, so a function that makes
// no call, and so cannot move, keeps the CFA.
func KeyOf(fn *image.Func, cfa plan.Expr) plan.Expr {
	c := fn.Image.CPU
	g, ok := fn.Goroutine()
	if _, isThreadLocal := g.(plan.Load); !ok || isThreadLocal && isLeaf(fn) {
		return cfa
	}
	const spread = 0x9e3779b97f4a7c15 // odd, and so far from any small number that two goroutines' keys do not meet
	top := plan.Load{Addr: plan.Plus(g, int64(c.WordSize)), Size: uint8(c.WordSize)}
	return plan.Combine(plan.Add, plan.Combine(plan.Mul, g, plan.Const(spread)), plan.Combine(plan.Sub, top, cfa))
}

// AtEntry implements loc.Frame.
//
// Heuristic: saved entry values. gcc and LLVM describe a parameter that is no longer kept by its value at the entry
// (DW_OP_entry_value). A debugger looks for that in the caller's call site, which often lacks it. Here a second probe
// at the entry saves it, so AtEntry adds e to Saves. Vector registers cannot be saved, since the kernel does not show
// them.
func (f *Frame) AtEntry(e plan.Expr) (plan.Expr, error) {
	if f.At == f.Fn.Entry && f.isEntryOnlyCalled() {
		return e, nil
	}
	if _, err := f.Fn.Graph(); err != nil || f.Fn.Entry == 0 {
		return nil, loc.Unsupported("it was passed to a function whose entry is not known")
	}
	key, err := f.Key()
	if err != nil {
		return nil, err
	}
	e = plan.Rewrite(e, func(e plan.Expr) plan.Expr {
		if pc := plan.Reg(f.img.CPU.PC); e == plan.Expr(pc) {
			return disasm.Here(f.img.CPU, f.Fn.Entry, f.At)
		}
		return e
	})
	var hidden plan.Expr
	if plan.Any(e, func(e plan.Expr) bool { hidden = e; return f.isHiddenRegister(e) }) {
		return nil, loc.Unsupported("it was passed in %s, which is not kept from the entry; probe the entry, with --backend ptrace", f.img.CPU.RegName(arch.Reg(hidden.(plan.Reg))))
	}
	i := slices.Index(f.Saves, e)
	if i < 0 {
		if i = len(f.Saves); i > int(plan.LastSiteSlot-FirstSave) {
			return nil, loc.Unsupported("too many values are needed from the function's entry")
		}
		f.Saves = append(f.Saves, e)
	}
	return plan.Saved{Slot: FirstSave + plan.Slot(i), Frame: key}, nil
}

// isEntryOnlyCalled reports whether a hit at the entry instruction is always the start of a call.
//
// Heuristic: loops at the entry. An optimizer may make the first instruction of a function the head of a loop. A probe
// on that line then fires in every iteration, when the registers no longer hold the arguments. A probe on the function
// itself fires only for calls.
func (f *Frame) isEntryOnlyCalled() bool {
	g, err := f.Fn.Graph()
	return f.Row.Line == 0 || err != nil || len(g.Predecessors(g.Entry)) == 1
}

// isLeaf reports whether a Go function makes no call, so that its stack cannot move while it runs.
func isLeaf(fn *image.Func) bool {
	g, err := fn.Graph()
	return err == nil && !slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool { return in.Flow == disasm.Call })
}

func isSaved(e plan.Expr) bool {
	_, ok := e.(plan.Saved)
	return ok
}
