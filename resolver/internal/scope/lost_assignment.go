package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
)

// isStaleEntryValue reports whether l is a parameter's value at the entry, though an assignment to the parameter may
// have run.
//
// Heuristic: stale entry values. Where paths join, gcc and LLVM may lose track of an assignment to a parameter, and
// fall back on DW_OP_entry_value. Another entry of the location list often still shows the assignment. If this
// instruction can be reached from there, the parameter is absent.
func (f *Frame) isStaleEntryValue(v dwarf.DIE, list []dwarf.Location, l loc.Location) bool {
	if v.Tag() != godwarf.TagFormalParameter || f.Scope != f.Fn.DIE || len(l.Pieces) != 1 || !isSaved(l.Pieces[0].Value) {
		return false
	}
	g, err := f.Fn.Graph()
	if err != nil {
		return false
	}
	var after []int
	for _, where := range list {
		if i, ok := g.Index(where.Range.Low); ok && where.Kind == dwarf.Bounded && f.isAssignment(g, i, where) {
			if where.Range.Low == f.At && where.LowView <= f.View {
				return true
			}
			after = append(after, g.Successors(i)...)
		}
	}
	here, _ := g.Index(f.At)
	seen := map[int]bool{}
	for ; len(after) > 0; after = after[1:] {
		if i := after[0]; !seen[i] {
			seen[i], after = true, append(after, g.Successors(i)...)
		}
	}
	return seen[here]
}

// isAssignment reports whether an entry of a location list, which begins at instruction i, gives a new value and not
// just a new location: a constant, a formula, or a register that has just been computed.
func (f *Frame) isAssignment(g *disasm.Graph, i int, where dwarf.Location) bool {
	l := loc.Evaluate(where.Expr, where.Unit, New(Position{Fn: f.Fn, At: where.Range.Low, Scope: f.Scope}))
	if len(l.Pieces) != 1 || l.Pieces[0].Value == nil || anyIn(l, isSaved) || i == g.Entry {
		return false
	}
	value := l.Pieces[0].Value
	if slices.Equal(g.Predecessors(i), []int{i - 1}) {
		if run := f.img.Text.Start(g.Insts[i-1].At); run.Step() {
			if before, known := run.Back(value, cfaStandIn, nil); known {
				value = before
			}
		}
	}
	return !isPlainCopy(value)
}

// isPlainCopy reports whether an expression only reads a register or memory, whole or in part.
func isPlainCopy(e plan.Expr) bool {
	_, isRegister := withoutNarrowing(e).(plan.Reg)
	_, isLoad := withoutNarrowing(e).(plan.Load)
	return isRegister || isLoad
}

// missesAssignment reports whether the source has an assignment to a variable that may have run, and that its location
// l does not reflect.
//
// Heuristic: eliminated assignments. gcc and LLVM may remove a dead assignment without a trace in the debug
// information, so only the source text shows it. An assigned variable is absent in three cases: a parameter is
// described by its entry value; a parameter is still where it was passed, and the assigning line has no code; or the
// variable is a global, the assigning line stores nothing, and a later store may have replaced that one.
func (f *Frame) missesAssignment(v dwarf.DIE, where dwarf.Location, l loc.Location) bool {
	if f.Assignments == nil || f.Fn.IsGo() || !f.Fn.IsOptimized() {
		return false
	}
	g, err := f.Fn.Graph()
	if err != nil {
		return false
	}
	hasLineWithout := func(shows func(disasm.Inst) bool) bool {
		return slices.ContainsFunc(f.Assignments(v.Name()), func(line int) bool {
			return !slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool { return f.Fn.RowAt(in.At).Line == line && shows(in) })
		})
	}
	at, _ := l.Address()
	here, _ := g.Index(f.At)
	switch base, distance := plan.SplitOffset(at); {
	case base == plan.Expr(plan.Reg(f.img.CPU.PC)):
		return isStoredAhead(g, here, f.At+addr.Link(distance)) && hasLineWithout(g.Stores)
	case v.Tag() != godwarf.TagFormalParameter || f.Scope != f.Fn.DIE:
		return false
	case len(l.Pieces) == 1 && isSaved(withoutNarrowing(l.Pieces[0].Value)):
		return len(f.Assignments(v.Name())) > 0
	}
	isAsPassed := where.Kind == dwarf.Single || where.Range.Low == f.Fn.Entry && where.LowView == 0
	return isAsPassed && hasLineWithout(func(disasm.Inst) bool { return true })
}

// isStoredAhead reports whether a global may be written from instruction i on, before any call. Only then can the compiler
// have dropped or delayed an earlier store.
func isStoredAhead(g *disasm.Graph, i int, global addr.Link) bool {
	seen := map[int]bool{}
	for work := []int{i}; len(work) > 0; work = work[1:] {
		if i = work[0]; seen[i] || i >= len(g.Insts) || g.Insts[i].Flow == disasm.Call {
			continue
		}
		if at := g.Mentions(g.Insts[i]); g.Stores(g.Insts[i]) && (at == global || at == 0) {
			return true
		}
		seen[i], work = true, append(work, g.Successors(i)...)
	}
	return false
}

// withoutNarrowing returns the expression of which e takes the low bits, or e itself.
func withoutNarrowing(e plan.Expr) plan.Expr {
	for {
		narrowed, ok := e.(plan.Extract)
		if !ok || narrowed.Shift != 0 {
			return e
		}
		e = narrowed.X
	}
}
