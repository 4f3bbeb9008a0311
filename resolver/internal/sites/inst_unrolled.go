package sites

import (
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// Heuristic: loop unrolling. LLVM repeats the body of an unrolled loop with no back edge in between, so all the copies
// would form one pass. If the first call or store of a line occurs again with the same column and callee, we count each
// occurrence. Two things only look like that, and count once: a wide store that was split into adjacent ones, and a
// macro, all of whose code has one column.

// sideEffect identifies a call or a store of the source.
type sideEffect struct {
	line, column int
	callee       addr.Link
	isCall       bool
	// isMerged says that the call was tail-merged, so the column is that of an argument.
	isMerged bool
}

func (e sideEffect) repeats(other sideEffect) bool {
	return e == other || (e.isMerged || other.isMerged) && e.line == other.line && e.callee == other.callee && e.isCall == other.isCall
}

func (s instSet) sideEffectOf(i int) sideEffect {
	in, row := s.g.Insts[s.tailMergedCall(i)], s.fn.RowAt(s.g.Insts[i].At)
	return sideEffect{row.Line, row.Column, in.Target, in.Flow != disasm.Next, s.tailMergedCall(i) != i}
}

// unrolledIterations returns one instruction for each unrolled copy of s, or nil if s was not unrolled. isWide says
// that a run of stores was taken for one wide store.
func (f *Finder) unrolledIterations(s instSet, ends []disasm.Edge) (iterations []int, isWide bool) {
	var boundaries []disasm.Boundary
	var first sideEffect
	for _, i := range s.instructions() {
		if !s.isOwnSideEffect(i) {
			continue
		}
		e := s.sideEffectOf(i)
		if len(boundaries) == 0 {
			first = e
		}
		switch {
		case !e.repeats(first):
		case e.isCall || len(boundaries) == 0 || s.isAnotherStore(boundaries[len(boundaries)-1].Inst, i):
			boundaries = append(boundaries, disasm.Boundary{Inst: i})
		case s.isLine && s.g.CPU.WordSize == 8:
			isWide = true
		}
	}
	if len(boundaries) < 2 || first.column == 0 || f.isMacro(s.fn.RowAt(s.g.Insts[boundaries[0].Inst].At)) {
		return nil, isWide
	}
	starts := s.g.Passes(boundaries, ends)
	if len(starts) == len(boundaries) && !slices.ContainsFunc(starts, func(st disasm.Start) bool { return len(st.Skip) > 0 }) {
		return nil, isWide
	}
	iterations = make([]int, len(boundaries))
	for n, boundary := range boundaries {
		iterations[n] = boundary.Inst
	}
	return iterations, isWide
}

// isAnotherStore reports whether the store i repeats the store before, rather than being the second half of a wide one.
func (s instSet) isAnotherStore(before, i int) bool {
	if s.g.SameTarget(s.g.Insts[before], s.g.Insts[i]) {
		return true
	}
	for between := before + 1; between < i; between++ {
		if s.g.Insts[between].Flow != disasm.Next || s.hasSideEffect(between) && s.sideEffectOf(between) != s.sideEffectOf(i) {
			return true
		}
	}
	return false
}

// isMacro reports whether a row points at a name in capitals that is followed by a parenthesis.
func (f *Finder) isMacro(row dwarf.Row) bool {
	text, err := f.Sources.Lines(row.File)
	if err != nil || row.Line < 1 || row.Line > len(text) || row.Column > len(text[row.Line-1]) {
		return false
	}
	rest := text[row.Line-1][row.Column-1:]
	after := strings.TrimLeft(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
	return len(after) < len(rest) && strings.HasPrefix(strings.TrimSpace(after), "(")
}
